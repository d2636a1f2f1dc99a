import json

import numpy as np
import pytest
from pydantic import Field, model_validator
from seeker import GENOME, TRIALS, Seeker, assert_is_episode, plain_episode, record

import evowalk
from evowalk import InputError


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


def test_a_grid_over_the_groups_field_leaves_one_group():
    trials = [{"side": "left", "goal": 1.0}, {"side": "right", "goal": 2.0}]
    task = Seeker(trials=trials, group_by="side", combine="product")
    data = record(task, {"side": ["left"]}, traces=False)
    np.testing.assert_allclose(data["fitness"], data["trial_fitness"].mean("trial"))


def test_a_bare_genome_is_checked_and_replayed_in_its_task():
    with pytest.raises(InputError, match="genome"):
        evowalk.analyze([0.0], task=Seeker())
    replay = evowalk.replay(list(GENOME), task=Seeker())
    assert replay.fitness == evowalk.evaluate([GENOME], Seeker())[0]


def test_shared_noise_does_not_pass_for_information():
    task, over = Seeker(noise=1.0), {"goal": np.linspace(2, 2.001, 100)}
    with pytest.raises(InputError, match="shared_noise=False"):
        evowalk.mutual_information(record(task, over), "goal")
    found = evowalk.mutual_information(record(task, over, shared_noise=False), "goal", times=4, shuffles=1)
    assert abs(found["information"].mean()) < 0.1


def test_a_replay_has_the_observations_and_the_neurons_states():
    table, wanted = Seeker().replay(GENOME, 0).table(), plain_episode(Seeker())
    np.testing.assert_allclose(table["observation_1"], [np.nan, *wanted["observation"][:-1, 0]])
    np.testing.assert_allclose(table["neuron_state_2"], wanted["neuron_state"][:, 1])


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
        (Seeker(), {"goal": [1, np.nan, 2]}, {}, "over.goal: give a finite number"),
        (Seeker(), {"patience": [1, 2.5, 3]}, {}, "over.patience: give a valid integer"),
        (Seeker(), {"neurons": [2, 3]}, {}, "cannot differ between conditions"),
        (Seeker(), {"lesions": [[1], [7]]}, {}, "numbered from 1 to 2"),
        (Seeker(), {"episodes": [1, 2]}, {}, "no effect"),
        (Limited(), {"speed": [1, 0, 3]}, {}, "over.speed: give more than 0"),
        (Checked(), {"speed": [1, 2, 3]}, {}, "two is out"),
        (Seeker(), None, {"traces": ["trial"]}, "no variable 'trial'; did you mean"),
        (Seeker(), {"goal": [1]}, {"goal": 2}, "both varied and set"),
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
