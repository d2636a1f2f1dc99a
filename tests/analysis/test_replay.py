import copy
import csv
import pickle
import tracemalloc

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

import evowalk
from evowalk.core.problem import Problem, TaskSpec
from evowalk.envs.rendering import NoPictureError
from evowalk.envs.rendering.video import write_video
from evowalk.envs.replay import Replay
from evowalk.envs.walker.circuit import Circuit

TASKS = {
    "walker": {"kind": "walker", "steps": 300},
    "oscillator": {"kind": "oscillator", "target": [2, 5, 9, 5]},
    "gym": {"kind": "gym", "env_id": "CartPole-v1", "episodes": 1, "max_episode_steps": 30},
}
# The foot stays down and pushes.
ONE_STEP = Circuit(np.ones(3), [9, 9, -9], np.zeros((3, 3)))


@pytest.fixture(scope="module")
def results():
    algorithm = {"kind": "ga", "population_size": 10}
    return {
        name: evowalk.search(task=task, algorithm=algorithm, seed=0, max_generations=2, threads=1)
        for name, task in TASKS.items()
    }


@pytest.mark.parametrize("name", ["walker", "oscillator"])
def test_a_saved_result_replays_to_its_fitness(results, name, tmp_path):
    results[name].save(tmp_path / "any-name")
    assert results[name].best_fitness > 0
    assert evowalk.replay(tmp_path / "any-name").fitness == pytest.approx(
        results[name].best_fitness, abs=1e-12
    )


def test_a_gym_replay_is_the_episode_of_its_seed(results):
    table = evowalk.replay(results["gym"], seed=7).table()
    env = gym.make("CartPole-v1", max_episode_steps=30)
    observation, _ = env.reset(seed=7)
    for angle, action in zip(table["observation_3"], table["action_1"], strict=True):
        assert angle == observation[2]
        observation, _, *ends, _ = env.step(action)
    assert any(ends)


@pytest.mark.parametrize("name", TASKS)
def test_every_task_gives_a_video_a_table_and_a_figure(results, name, tmp_path):
    episode = evowalk.replay(results[name])
    for file in ("a.GIF", "a.csv", "a.svg"):
        episode.save(tmp_path / file, speed=8)
    with Image.open(tmp_path / "a.GIF") as film:
        assert film.n_frames > 1
    with (tmp_path / "a.csv").open() as file:
        header, *rows = csv.reader(file)
    assert header == list(episode.table())
    np.testing.assert_allclose(np.array(rows, dtype=float).T, list(episode.table().values()), rtol=1e-6)
    assert "<svg" in (tmp_path / "a.svg").read_text()
    assert len(list(tmp_path.iterdir())) == 3
    for twin in (pickle.loads(pickle.dumps(episode)), copy.deepcopy(episode)):
        np.testing.assert_equal(twin.table(), episode.table())
        np.testing.assert_equal(next(twin.frames()), next(episode.frames()))


def test_a_video_lasts_as_long_as_its_speed_says(tmp_path):
    episode = evowalk.replay(ONE_STEP, steps=200)
    episode.save(tmp_path / "a.mp4", speed=4)
    frames, seconds = imageio_ffmpeg.count_frames_and_secs(tmp_path / "a.mp4")
    assert frames == 51
    assert seconds == pytest.approx(200 / episode.fps / 4, abs=0.1)


def test_frames_with_odd_sides_make_a_video(tmp_path):
    write_video(iter(np.zeros((3, 21, 33, 3), np.uint8)), tmp_path / "a:b.mp4", 10)
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "a:b.mp4")[0] == 3


def test_a_failed_video_leaves_the_earlier_file(tmp_path):
    def frames():
        yield np.zeros((16, 16, 3), np.uint8)
        raise KeyboardInterrupt

    (tmp_path / "a.mp4").write_text("....ftyp earlier")
    with pytest.raises(KeyboardInterrupt):
        write_video(frames(), tmp_path / "a.mp4", 10)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["....ftyp earlier"]


@pytest.mark.parametrize("rules", ["classic", "one_way"])
def test_the_gait_figure_draws_the_walk_beside_the_reference_gait(rules):
    episode = evowalk.replay(ONE_STEP, rules=rules)
    reference, walk = (line.get_ydata() for line in episode.figure().axes[-1].lines)
    np.testing.assert_array_equal(walk, episode.table()["velocity"])
    assert np.mean(reference) == pytest.approx(0.627, abs=0.02)


def test_a_results_circuit_file_scores_the_same(results, tmp_path):
    episode = evowalk.replay(results["walker"])
    episode.save(tmp_path / "best.ns")
    assert evowalk.replay(tmp_path / "best.ns", steps=300).fitness == episode.fitness


def test_a_circuit_may_start_its_outputs_at_zero():
    circuit = Circuit(np.ones(3), [9, 1, -1], np.ones((3, 3)))
    usual, zeroed = (evowalk.replay(circuit, steps=1, outputs_start_at_zero=on) for on in (False, True))
    assert (
        usual.table()["output_2"][-1] > zeroed.table()["output_2"][-1] == pytest.approx(1 / (1 + np.exp(-1)))
    )


def test_what_cannot_be_done_is_refused(results, tmp_path):
    with pytest.raises(evowalk.InputError, match="max_weight: a circuit is run as written"):
        evowalk.replay(ONE_STEP, max_weight=3)
    with pytest.raises(evowalk.InputError, match="did you mean 'rules'"):
        evowalk.replay(results["walker"], rule="one_way")
    with pytest.raises(evowalk.InputError, match=r"end the name in .*\.pdf$"):
        evowalk.replay(results["oscillator"]).save(tmp_path / "a.ns")
    with pytest.raises(evowalk.InputError, match="suffix chooses the format"):
        evowalk.replay(ONE_STEP).save(tmp_path / "a.avi")
    with pytest.raises(evowalk.InputError, match="speed"):
        evowalk.replay(ONE_STEP).save(tmp_path / "a.gif", speed=0)
    assert not list(tmp_path.iterdir())


def test_a_window_needs_a_screen(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    evowalk.replay(ONE_STEP, steps=3).show()
    for name in ("SDL_VIDEODRIVER", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(NoPictureError, match="no screen"):
        evowalk.replay(ONE_STEP, steps=3).show()


def test_another_dt_keeps_the_duration_unless_steps_are_given(results, tmp_path, caplog):
    assert evowalk.replay(results["walker"], dt=0.01).steps == 3000
    assert evowalk.replay(ONE_STEP, dt=0.01).table()["time"][-1] == pytest.approx(220)
    with pytest.raises(evowalk.InputError, match="dt: the walk would take 220,000,000 steps"):
        evowalk.replay(ONE_STEP, dt=1e-6)
    short = evowalk.replay(ONE_STEP, dt=0.01, steps=2200)
    assert short.steps == 2200
    with caplog.at_level("INFO", "evowalk"):
        short.save(tmp_path / "a.ns")
    assert "--set dt=0.01 --set steps=2200" in caplog.text


def test_a_walk_at_an_unstable_dt_says_so(caplog):
    evowalk.replay(ONE_STEP)
    assert not caplog.text
    evowalk.replay(Circuit([1, 0.04, 1], [9, 9, -9], np.zeros((3, 3))))
    assert "unstable for a time constant of 0.04; give less than 0.08" in caplog.text


def test_a_change_that_a_replay_would_ignore_is_refused(results):
    for name, changes in (("walker", {"max_sensor_weight": 3}), ("gym", {"episodes": 5})):
        with pytest.raises(evowalk.InputError, match="leave") as caught:
            evowalk.replay(results[name], **changes)
        assert caught.value.field in changes


@pytest.mark.parametrize("name", ["a.csv", "a.png", "a.svg", "a.pdf", "a.gif", "a.mp4", "a.ns"])
def test_an_output_replaces_its_own_kind_only(name, tmp_path):
    episode, path = evowalk.replay(ONE_STEP, steps=2), tmp_path / name
    path.write_text("step,angle\n1,0.5\n")
    with pytest.raises(evowalk.InputError, match="would be lost"):
        episode.save(path)
    assert path.read_text() == "step,angle\n1,0.5\n"
    path.unlink()
    episode.save(path)
    episode.check_output(path)


def test_no_input_is_replaced(results, tmp_path):
    circuit, table = tmp_path / "a.ns", tmp_path / "a.csv"
    evowalk.write_circuit(ONE_STEP, circuit)
    evowalk.replay(circuit).save(table)
    evowalk.replay(results["oscillator"]).save(table)
    retargeted = evowalk.replay(results["oscillator"], target={"path": table, "column": "output"})
    for episode, path in ((evowalk.replay(circuit), circuit), (retargeted, table)):
        with pytest.raises(evowalk.InputError, match="this is an input"):
            episode.save(path)


def test_a_huge_wrong_file_is_not_read_whole(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**28)
    tracemalloc.start()
    with pytest.raises(evowalk.InputError, match="is it the right one"):
        evowalk.replay(tmp_path / "huge")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


class Throw(Problem):
    lower, upper = np.zeros(2), np.ones(2)

    def evaluate(self, genomes, seeds=None):
        return genomes.sum(axis=1)


class ThrowSpec(TaskSpec):
    drawn: bool = False

    def problem(self, workers):
        return Throw()

    def replay(self, genome, seed):
        time = np.linspace(0, 1, 5)
        draw = (lambda row: np.full((16, 16, 3), 50 * row, np.uint8)) if self.drawn else None
        return Replay(genome.sum(), {"time": time, "x": genome.sum() * time}, draw=draw, fps=10)


def test_a_users_task_gets_a_table_a_figure_and_with_pictures_a_video(tmp_path):
    result = evowalk.search(ThrowSpec(), "random", seed=0, max_generations=1)
    result.save(tmp_path / "throw.json")
    episode = evowalk.replay(tmp_path / "throw.json")
    assert (episode.fitness, episode.steps, episode.task) == (result.best_fitness, 5, ThrowSpec())
    for _ in range(2):
        episode.save(tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().startswith("time,x\n0.0,0.0\n")
    [axes] = episode.figure().axes
    assert (axes.get_xlabel(), axes.lines[0].get_ydata()[-1]) == ("time", result.best_fitness)
    with pytest.raises(NoPictureError, match="draws no pictures"):
        episode.save(tmp_path / "a.gif")
    evowalk.replay(result, drawn=True).save(tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as film:
        assert film.n_frames == 5


@pytest.mark.parametrize("columns", [{}, {"x": []}, {"x": [1], "y": [1, 2]}, {"x": [[1, 2]]}, {"x": ["a"]}])
def test_a_replay_needs_a_table_of_numbers(columns):
    with pytest.raises(evowalk.InputError, match="columns"):
        Replay(0, columns)


class TaxedWalkerSpec(evowalk.WalkerSpec):
    def problem(self, workers):
        problem = super().problem(workers)
        plain = problem.evaluate
        problem.evaluate = lambda *arguments: plain(*arguments) - 1
        return problem


def test_a_subclass_is_replayed_with_its_own_fitness(caplog):
    result = evowalk.search(TaxedWalkerSpec(steps=300), "random", seed=0, max_generations=1)
    assert evowalk.replay(result).fitness == result.best_fitness < 0
    assert "the episode is its parent class's" in caplog.text
