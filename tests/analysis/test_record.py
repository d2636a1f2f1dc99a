import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from gymnasium.spaces import Box
from pydantic import Field, model_validator
from seeker import GENOME, Seeker, Shaky, plain_episode

import evowalk
from evowalk import InputError
from evowalk.analysis.record_file import save_record

TRIALS = [{"side": side, "goal": goal} for side in ("right", "left") for goal in (1.0, -2.0, 9.0)]


def record(task, over=None, **options):
    return evowalk.record(GENOME, over, task=task, **options)


def assert_is_episode(cell, task, every=1):
    for name, values in plain_episode(task).items():
        wanted = values[::every]
        np.testing.assert_allclose(cell[name][: len(wanted)], wanted, atol=1e-9)
        assert np.isnan(cell[name][len(wanted) :]).all()


@pytest.mark.parametrize(("every", "compiled"), [(1, True), (3, True), (3, False)])
def test_trials_are_recorded_as_plain_python_plays_them(every, compiled):
    task = Seeker(trials=TRIALS, compiled=compiled)
    data = record(task, every=every)
    assert data["trail"].dims == ("trial", "time", "trail_index")
    assert len(set(data["episode_steps"].values)) > 1
    assert data["time"][1] == round(every * 0.1, 1)
    assert data["fitness"].mean() == pytest.approx(evowalk.evaluate([GENOME], task)[0])
    for number, trial in enumerate(TRIALS, 1):
        cell = data.sel(trial=number)
        assert {name: cell[name].item() for name in trial} == trial
        assert_is_episode(cell, Seeker(**trial), every)


def test_a_grid_of_numbers_text_and_lesions():
    over = {"goal": np.linspace(0.5, 4, 9), "lesions": [[], [1]], "patience": [5, 35], "speed": range(1, 4)}
    data = record(Seeker(), over)
    assert data["fitness"].dims == tuple(over)
    for cell in product(*over.values()):
        fields = dict(zip(over, cell, strict=True))
        found = data.sel(fields | {"lesions": json.dumps(fields["lesions"])})
        assert_is_episode(found, Seeker(lesions=fields["lesions"]).model_copy(update=fields))
        assert found["miss"] == pytest.approx(abs(fields["goal"] - found["x"].dropna("time")[-1]))


def test_a_grid_overrides_the_trials_and_combines_those_that_are_left():
    fields = {"group_by": "side", "combine": "product", "trial_weights": [1, 2, 3, 4, 5, 6]}
    data = record(Seeker(trials=TRIALS, **fields), {"goal": [1.5, 2.5]}, traces=False)
    assert list(data["side"].values) == ["right", "left"]
    assert "time" not in data.dims
    np.testing.assert_allclose(data["fitness"], data["trial_fitness"].prod("trial"))
    assert json.loads(data.attrs["trained"]) == TRIALS

    data = record(Seeker(trials=TRIALS, **fields), {"side": ["left"]}, traces=False)
    np.testing.assert_allclose(data["fitness"], np.average(data["trial_fitness"], 1, weights=[5, 7, 9]))
    assert record(Seeker(trials=TRIALS), {"side": ["left"], "goal": [1]})["x"].dims == (
        "side",
        "goal",
        "time",
    )


def test_noise_follows_the_seed_as_in_an_evaluation():
    task = Shaky(trials=[{}, {}])
    data = record(task, {"noise": [0.0, 0.5], "seed": [3, 4]})
    assert len(np.unique(data["x"].isel(time=0))) == 4
    for noise, seed in product([0.0, 0.5], [3, 4]):
        wanted = evowalk.evaluate([GENOME], task.replace(noise=noise), seed=seed)[0]
        assert data["fitness"].sel(noise=noise, seed=seed) == pytest.approx(wanted, rel=1e-12)
    replay = Shaky(noise=0.5).replay(GENOME, 4)
    found = data["x"].sel(noise=0.5, seed=4, trial=1).dropna("time")
    np.testing.assert_allclose(found, replay.table()["x"], rtol=1e-12)


def test_numbers_that_decide_sizes_and_declarations():
    class Sized(Seeker):
        reach, memory, points = 1.0, 1, 2
        state = property(lambda self: {"x": (), "age": (), "trail": 2, "past": self.memory})
        actions = property(lambda self: Box(0, self.reach, (1,)))

        def observe(self, s):
            return np.linspace(0, self.goal - s.x, self.points).sum()

    over = {"reach": [1.0, 2.0], "memory": [1, 3], "points": [2, 3]}
    data = record(Sized(), over)
    assert data["past"].isel(time=0).count("past_index").sel(reach=1, points=2).values.tolist() == [1, 3]
    for cell in ({"reach": 2.0, "memory": 1, "points": 2}, {"reach": 1.0, "memory": 3, "points": 3}):
        assert data["fitness"].sel(cell) == pytest.approx(evowalk.evaluate([GENOME], Sized(**cell))[0])


def test_measures_that_cannot_be_traced_or_that_only_some_episodes_have():
    class Partial(Seeker):
        def measure(self, s):
            return {"far": s.x} if self.goal > 2 else {"near": self.goal}

    class Opaque(Seeker):
        def measure(self, s):
            return {"digits": len(json.dumps(self.goal)), "x": s.x}

    data = record(Partial(), {"goal": [1.0, 1.25, 3.0]}, traces=False)
    np.testing.assert_array_equal(data["near"], [1, 1.25, np.nan])
    assert data["far"].notnull().values.tolist() == [False, False, True]
    data = record(Opaque(), {"goal": [1.0, 1.25]}, traces="x")
    assert data["digits"].values.tolist() == [3, 4]
    assert set(data) == {"fitness", "episode_steps", "digits", "x", "x_measure"}


class Limited(Seeker):
    speed: float = Field(1.0, gt=0)


class Checked(Seeker):
    @model_validator(mode="after")
    def _not_two(self):
        if self.speed == 2:
            raise ValueError("two is out")
        return self


@pytest.mark.parametrize(
    ("task", "over", "options", "message"),
    [
        (Seeker(), {"gaol": [1]}, {}, "over.gaol: no such field; did you mean"),
        (Seeker(), {"goal": 1}, {}, "over.goal: give a list"),
        (Seeker(), {"goal": []}, {}, "one or more values"),
        (Seeker(), {"goal": [1, np.nan, 2]}, {}, "over.goal: should be a finite number"),
        (Seeker(), {"patience": [1, 2.5, 3]}, {}, "over.patience: should be a valid integer"),
        (Seeker(), {"neurons": [2, 3]}, {}, "cannot differ between conditions"),
        (Seeker(), {"lesions": [[1], [7]]}, {}, "numbered from 1 to 2"),
        (Seeker(), {"episodes": [1, 2]}, {}, "no effect"),
        (Limited(), {"speed": [1, 0, 3]}, {}, "over.speed: should be greater than 0"),
        (Checked(), {"speed": [1, 2, 3]}, {}, "two is out"),
        (Seeker(), None, {"traces": ["trial"]}, "no variable 'trial'; did you mean"),
        (Seeker(), None, {"every": 0}, "every: give a whole number"),
        (Seeker(), {"goal": range(10**6), "speed": range(10**6)}, {}, "GB of memory.*fewer conditions"),
        (
            Seeker(steps=10**5, patience=10**5, side="left"),
            {"goal": range(1, 10**5)},
            {},
            "every=.*traces=False",
        ),
    ],
)
def test_mistakes(task, over, options, message):
    with pytest.raises(InputError, match=message):
        record(task, over, **options)


def test_files_hold_all_that_was_recorded(tmp_path):
    data = record(Seeker(trials=TRIALS), {"lesions": [[], [1]], "sensors_off": [False, True]})
    for name in ("a.nc", "a.csv") * 2:
        save_record(data, tmp_path / name)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "a.nc"), data)
    table = pd.read_csv(tmp_path / "a.csv")
    assert len(table) == (data["episode_steps"] + 1).sum()
    rows = table.query("lesions == '[]' and not sensors_off and side == 'left' and goal == -2")
    wanted = plain_episode(Seeker(side="left", goal=-2))
    np.testing.assert_allclose(rows[["x", "action_1"]], np.column_stack([wanted["x"], wanted["action"]]))

    (tmp_path / "notes.csv").write_text("name,fitness\nmine,1\n")
    with pytest.raises(InputError, match="would be lost"):
        save_record(data, tmp_path / "notes.csv")
