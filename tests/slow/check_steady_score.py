"""The steady score of bodies that are not the walker, against long runs in plain Python."""

import math

import numpy as np
import pytest
from gymnasium.spaces import Box
from own_models import Drift

import evowalk


class Rower(evowalk.Model):
    """An oar that follows one motor, and drives a boat while another holds it in the water."""

    drag, leak = 0.2, 0.0
    steps, neurons, sensors = 600, 3, False
    state, actions = ("x", "speed", "oar", "is_wet", "water"), Box(0, 1, (2,))
    gait = evowalk.Gait(distance="x", stride="is_wet")

    def reset(self, s):
        s.x = 50.0

    def observe(self, s):
        return s.oar

    def step(self, s, action):
        pull, s.is_wet = action[1] - s.oar, action[0] > 0.5
        s.oar += self.dt * pull
        s.water += self.dt * self.leak
        s.speed += self.dt * (pull * s.is_wet - self.drag * s.speed)
        s.x += self.dt * s.speed
        return s.speed / self.steps, s.water > 1


def plain_row(task, genome, steps):
    """The distance after each step, and the steps at which the oar went in."""
    parts = {name: np.array(values) for name, values in task.describe(genome).items()}
    y, x, speed, oar, was_wet, xs, strokes = np.zeros(3), 0.0, 0.0, 0.0, False, [0.0], []
    outputs = 1 / (1 + np.exp(-parts["biases"]))
    for step in range(1, steps + 1):
        heard = outputs @ parts["weights"] + (oar * parts["sensor_weights"][0] if task.sensors else 0)
        y += task.dt / parts["time_constants"] * (heard - y)
        outputs = 1 / (1 + np.exp(-y - parts["biases"]))
        pull, is_wet = outputs[1] - oar, outputs[0] > 0.5
        oar += task.dt * pull
        speed += task.dt * (pull * is_wet - task.drag * speed)
        xs.append(x := x + task.dt * speed)
        if is_wet and not was_wet:
            strokes.append(step)
        was_wet = is_wet
    return np.array(xs), np.array(strokes)


@pytest.fixture(scope="module")
def rower():
    return evowalk.search(Rower(score="steady"), seed=0, max_evaluations=3000).best_genome


@pytest.mark.parametrize("fields", [{}, {"sensors": True}, {"drag": 0.02}], ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_a_winners_score_and_gait_are_those_of_a_plain_long_run(fields, seed):
    task = Rower(score="steady", **fields)
    result = evowalk.search(task, seed=seed, max_evaluations=3000)
    xs, strokes = plain_row(task, result.best_genome, 100 * task.steps)
    late = strokes[len(strokes) // 2 :]
    period, length = np.diff(late).mean() * task.dt, np.diff(xs[late]).mean()
    assert xs[-1] > 100
    assert result.best_fitness == pytest.approx(xs[-1] / (100 * task.steps * task.dt), rel=0.01)
    found = [result.measures[name] for name in ("steady_velocity", "period", "stride_length")]
    assert found == pytest.approx([length / period, period, length], rel=0.01)


def test_every_way_of_running_it_agrees(rower):
    task = Rower(score="steady")
    measures, episode = evowalk.measure([rower], task), task.replay(rower, 0)
    assert episode.fitness == measures["fitness"][0] == evowalk.evaluate([rower], task)[0] > 0
    assert episode.measures()["period"] == measures["period"][0]
    assert len(episode.table()["x"]) == task.steps + 1
    assert evowalk.evaluate([rower], task.replace(compiled=False))[0] == pytest.approx(episode.fitness)
    average = evowalk.measure([rower], Rower())
    assert average["steady_velocity"] == measures["steady_velocity"] != average["fitness"]
    trials = [{"dt": 0.05}, {"drag": 0.4}]
    together = evowalk.measure([rower], task.replace(trials=trials))
    apart = [evowalk.measure([rower], task.replace(**each)) for each in trials]
    for name in ("fitness", "steady_velocity"):
        assert together[name] == pytest.approx(np.mean([each[name] for each in apart]))


@pytest.mark.parametrize(
    "fields", [{"leak": 0.006}, {"leak": 0.1}, {"drag": 0.0}, {"clamps": [1, 1]}], ids=str
)
def test_a_boat_that_sinks_gathers_speed_for_ever_or_makes_one_stroke_has_no_gait(rower, fields):
    measures = evowalk.measure([rower], Rower(score="steady", **fields))
    assert (measures["fitness"][0], math.isnan(measures["period"][0])) == (0, True)


def test_a_limp_is_one_cycle_of_two_strides():
    class Limping(evowalk.Model):
        state, actions, score = ("x", "time"), Box(0, 1, (1,)), "steady"
        genome, gait = {"pace": evowalk.Genes(0, 1)}, evowalk.Gait("x", "is_down")

        def observe(self, s):
            return s.time

        def control(self, s, observation):
            return s.pace

        def is_down(self, s):
            return s.time % 100 < 10 or 30 <= s.time % 100 < 40

        def step(self, s, action):
            s.time += 1
            s.x += action[0] * self.is_down(s)
            return 0

    measures = evowalk.measure([[1.0]], Limping())
    assert [measures[name][0] for name in ("fitness", "period", "stride_length")] == pytest.approx(
        [2, 10, 20]
    )


def test_what_can_have_no_gait_is_refused_and_a_models_own_names_stay_its_own(rower):
    class Misnamed(Rower):
        gait = evowalk.Gait("x", "is_dry")

    class Older(evowalk.Model):
        distance, stride, score, gait = 2.0, 3.0, "steady", "trot"
        state, actions, steps = ("x",), Box(0, 1, (1,)), 4

        def observe(self, s):
            return s.x

        def step(self, s, action):
            return self.distance * self.stride

    assert evowalk.evaluate([np.zeros(Older().genes)], Older())[0] == 24
    assert np.isnan(evowalk.measure([rower], Rower(noise=0.1))["steady_velocity"][0])
    with pytest.raises(evowalk.InputError, match="score: no state recurs"):
        Rower(score="steady", noise=0.1)
    with pytest.raises(evowalk.InputError, match=r"gait\.stride: name a single number"):
        evowalk.evaluate([rower], Misnamed())
    with pytest.raises(evowalk.InputError, match=r"score: .*evowalk\.Gait"):
        Drift(score="steady")


def test_a_map_has_each_condition_s_own_gait(rower):
    data = evowalk.record(rower, {"dt": [0.1, 0.05], "drag": [0.2, 0.3]}, task=Rower(score="steady"))
    assert data.sizes["time"] == Rower().steps + 1
    wanted = evowalk.measure([rower], Rower(score="steady", dt=0.05, drag=0.3))
    for name in ("fitness", "period"):
        assert data[name].sel(dt=0.05, drag=0.3) == pytest.approx(wanted[name][0])
