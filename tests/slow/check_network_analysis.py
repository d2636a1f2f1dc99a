"""The analysis of declared networks, against the task's own tools and against plain NumPy."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from circuits import OSCILLATOR
from commands import run_command
from gymnasium.spaces import Box
from scipy.integrate import solve_ivp
from scipy.special import expit

import evowalk
from evowalk import Circuit, Genes, InputError, Layer, Link, Network
from evowalk.envs.gym_task.spec import GymSpec

sys.path.append(str(Path(__file__).parents[2] / "examples/models"))
WEIGHTS, SLOW = Genes(-3, 3), Genes(1, 2)


class Follower(evowalk.Model):
    """Mirrored, with gains, two links between the same neurons, and weights that grow during life."""

    steps, goal, learning = 60, 1.0, 0.05
    trials = [{"goal": -1.0}, {"goal": 0.5}, {"goal": 2.0, "lesions": [1]}]
    combine = "min"
    state, actions = ("x",), Box(0, 1, (2,))
    network = Network(
        Layer("inter", 3, time_constants=SLOW, biases=WEIGHTS, gains=Genes(1, 2), activation="tanh"),
        Layer("motor", 2, time_constants=SLOW, biases=WEIGHTS),
        Link("observation", "inter", WEIGHTS),
        Link("inter", "inter", WEIGHTS),
        Link("inter", "motor", WEIGHTS),
        Link("inter", "motor", 0.5, name="fixed"),
        mirrored=True,
    )

    def observe(self, s):
        return self.goal - s.x, s.x - self.goal

    def step(self, s, action):
        s.x += self.dt * (action[0] - action[1])
        s.inter_to_motor += self.learning * np.outer(s.inter_outputs, s.motor_outputs)
        return -abs(s.x - self.goal) / self.steps


class Chain(evowalk.Model):
    """Copies of a CTRNN between two feed-forward layers. Its `noise` is its own."""

    steps, noise = 30, 0.5
    state, actions = {"angles": 3}, Box(-1, 1, (3,))
    network = Network(
        Layer("filter", 1, biases=WEIGHTS, activation="tanh"),
        Layer("core", 2, time_constants=SLOW, biases=WEIGHTS),
        Layer("muscle", 1, activation="linear"),
        Link("observation", "filter", WEIGHTS),
        Link("filter", "core", WEIGHTS),
        Link("core", "core", WEIGHTS),
        Link("core", "core", WEIGHTS, between="next"),
        Link("core", "muscle", Genes(-0.5, 0.5)),
        copies=3,
    )

    def observe(self, s):
        return s.angles + self.noise

    def step(self, s, action):
        s.angles += self.dt * action
        return s.angles @ np.arange(1, 4)


class Reflex(evowalk.Model):
    steps, controller, neurons = 20, "mlp", 3
    state, actions = ("x",), Box(-1, 1, (1,))

    def observe(self, s):
        return s.x, 1 - s.x**2

    def step(self, s, action):
        s.x += self.dt * action[0]
        return s.x


def some_result(task):
    return evowalk.search(task, "random", seed=0, max_generations=0)


def score_of(result, genome=None, **changes):
    task = result.spec.task
    trials = [
        each | {name: [*each.get(name, ()), *new] for name, new in changes.items()} for each in task.trials
    ]
    changed = task.replace(trials=trials) if trials else task.replace(**changes)
    return pytest.approx(evowalk.evaluate([result.best_genome if genome is None else genome], changed)[0])


@pytest.fixture(scope="module")
def follower():
    return some_result(Follower())


def test_lesions_and_cuts_are_the_tasks_own_over_its_trials_despite_learning(follower):
    analysis = evowalk.analyze(follower)
    lesions = {each.name: each.score for each in analysis.lesions}
    assert (analysis.score, len(lesions)) == (pytest.approx(follower.best_fitness), 5 + 2 + 6 + 9 + 6)
    assert lesions["inter 2"] == score_of(follower, lesions=[2])
    assert lesions["inter 3 → motor 1"] == score_of(follower, cut_connections=[[3, 4]]) != analysis.score
    assert any("The body changes inter_to_motor." in each for each in analysis.summary())
    second = evowalk.evaluate([follower.best_genome], Follower(trials=[], goal=0.5))[0]
    assert evowalk.analyze(follower, trial=2).score == pytest.approx(second)
    assert evowalk.analyze(follower, goal=0.5, lesions=[]).score == pytest.approx(second)


def test_a_sweep_varies_one_gene(follower):
    analysis, task = evowalk.analyze(follower), follower.spec.task
    assert len(analysis.sweeps) == task.genes
    (index,) = [k for k in range(task.genes) if task.gene(k).name == "inter_biases[0]"]
    genome = np.where(np.arange(task.genes) == index, 0.5, follower.best_genome)
    for name in ("bias_inter_1", "bias_inter_3"):
        assert analysis.sweep(name, [1.5]).scores[0] == score_of(follower, genome)
    assert analysis.parameters["weight_inter_1_motor_2_link_2"] == 0.5


@pytest.mark.parametrize(
    "changes", [{}, {"clamps": [[2, -0.6]], "cut_connections": [[1, 4]], "lesions": [3]}]
)
def test_equilibria_are_those_of_plain_equations(follower, changes):
    parts = {name: np.array(each) for name, each in follower.spec.task.describe(follower.best_genome).items()}
    to_motor = parts["inter_to_motor"] + 0.5
    to_motor[0, 0] *= not changes

    def slopes(_, y):
        inter = np.tanh(parts["inter_gains"] * (y[:3] + parts["inter_biases"]))
        inter[1:] = (-0.6, 0) if changes else inter[1:]
        pulls = [*inter @ parts["inter_to_inter"] + 0.7 * parts["observation_to_inter"][0], *inter @ to_motor]
        return (pulls - y) / [*parts["inter_time_constants"], *parts["motor_time_constants"]]

    analysis = evowalk.analyze(follower, inputs={"observation_1": 0.7}, **changes)
    free = [0, 3, 4] if changes else [*range(5)]
    assert analysis.is_complete
    for point in analysis.equilibria:
        assert slopes(0, point.state)[free] == pytest.approx(0, abs=1e-8)
    start = np.linspace(-1, 1, 5)
    assert analysis.equations.slopes(start)[free] == pytest.approx(slopes(0, start)[free])
    assert analysis.equations.outputs(analysis.orbit.states)[:, free] == pytest.approx(
        analysis.orbit.outputs[:, free]
    )
    curve = analysis.input_output("inter_1")
    outputs, own = 2 * curve.outputs - 1, parts["inter_to_inter"][0, 0]
    steady = np.tanh(parts["inter_gains"][0] * (curve.inputs + own * outputs + parts["inter_biases"][0]))
    assert outputs == pytest.approx(steady, abs=1e-9)


def test_a_layer_has_the_rest_as_inputs(follower):
    whole = evowalk.analyze(follower)
    point = whole.equilibria[0]
    inputs = {f"inter_{i + 1}": 2 * point.outputs[i] - 1 for i in range(3)}
    motors = evowalk.analyze(follower, layer="motor", inputs=inputs)
    assert (motors.network.names, motors.network.sensors) == (["motor_1", "motor_2"], tuple(inputs))
    assert motors.equilibria[0].state == pytest.approx(point.state[3:])
    assert motors.orbit.inputs["inter_2"] == pytest.approx(2 * whole.orbit.outputs[:, 1] - 1)
    assert {each.target for each in motors.lesions} == {None, "motor_1", "motor_2"}
    assert set(motors.lesions) < set(whole.lesions)
    for source, layer in ((follower, "motors"), (follower, []), (Circuit([1], [0], [[1]]), "motor")):
        with pytest.raises(InputError, match=r"^layer"):
            evowalk.analyze(source, layer=layer)


def test_copies_are_explained_and_feed_forward_layers_are_inputs():
    analysis = evowalk.analyze(result := some_result(Chain()))
    assert analysis.network.names == [f"core_{copy}_{i}" for copy in (1, 2, 3) for i in (1, 2)]
    assert analysis.network.sensors == ("filter_1_1", "filter_2_1", "filter_3_1")
    # Its Euler steps follow from what it heard.
    orbit, (taus, _, _), weights = analysis.orbit, analysis.network.table[:3], analysis.network.weights
    heard = np.column_stack([orbit.outputs, *orbit.inputs.values()]) @ weights
    assert np.diff(orbit.states, axis=0) == pytest.approx((0.1 * (heard - orbit.states) / taus)[:-1])
    lesions = {each.name: each.score for each in analysis.lesions}
    assert lesions["filter 2 1"] == score_of(result, lesions=[2])
    assert lesions["core 1 2 → core 2 1"] == score_of(result, cut_connections=[[5, 6]])
    assert evowalk.analyze(result, layer="core_2").network.sensors == ("filter_2_1", "core_1_1", "core_1_2")
    assert analysis.body.disturbances == ("start", "dt")
    assert "leaves out filter and muscle" in " ".join(analysis.summary())


def test_a_circuit_is_explained_in_a_model():
    task = Reflex(controller="ctrnn", neurons=2, sensors=False)
    analysis = evowalk.analyze(OSCILLATOR, task=task)
    assert analysis.cycles[0].period == pytest.approx(evowalk.analyze(OSCILLATOR).cycles[0].period)
    assert analysis.score == pytest.approx(evowalk.replay(OSCILLATOR, task=task).fitness)


def test_each_trial_keeps_its_own_lesions_and_random_numbers():
    task = Follower(combine="mean", noise=0.1, trials=[{"lesions": [4]}, {"clamps": [2, 0.5]}, {}])
    analysis = evowalk.analyze(result := some_result(task), seed=3)
    assert analysis.score == pytest.approx(evowalk.evaluate([result.best_genome], task, seed=3)[0])


def test_a_feed_forward_network_gets_all_but_equations():
    analysis = evowalk.analyze(result := some_result(Reflex()))
    assert {each.name: each.score for each in analysis.lesions}["neuron 2"] == score_of(result, lesions=[2])
    assert list(analysis.robustness) == ["genes", "neurons"]
    assert analysis.to_html().count('src="data:image/png') == 4
    assert "no equilibria" in analysis._repr_html_()
    assert "equilibria" not in json.loads(json.dumps(analysis.to_json(), allow_nan=False))
    for name in ("portrait", "input_output", "switching", "bifurcation", "oscillation"):
        with pytest.raises(InputError, match="no continuous equations"):
            analysis.figure(name)


def test_the_chart_of_oscillation_ends_at_the_hopf_line():
    # The only equilibrium is at the centre, where the divergence is greatest. So by Bendixson's criterion
    # and by Poincaré and Bendixson's theorem, there is a cycle just where the trace there is positive.
    weights = np.array([[4.0, -6.0], [6.0, 4.0]])
    analysis = evowalk.analyze(Circuit([1, 2], -weights.sum(0) / 2, weights))
    chart = analysis.oscillation("gain_1", "gain_2", np.linspace(0.53, 1.53, 11), np.linspace(0.5, 1.7, 7))
    first, second = np.meshgrid(chart.x_values, chart.y_values)
    assert (chart.oscillates == ((first - 1) + (second - 1) / 2 > 0)).all()
    assert (chart.equilibria == ~chart.oscillates).all()
    assert not chart.is_unsettled.any()

    def slopes(_, y):
        return (expit([1.53, 0.5] * (y - weights.sum(0) / 2)) @ weights - y) / [1, 2]

    crossings = solve_ivp(slopes, (0, 300), [0, 0], events=lambda _, y: y[0] - 5, rtol=1e-9).t_events[0]
    assert chart.periods[0, -1] == pytest.approx(crossings[-1] - crossings[-3], rel=1e-4)


def test_a_chart_closes_in_on_a_small_region_that_holds_the_circuit():
    analysis = evowalk.analyze(OSCILLATOR)
    chart = analysis.oscillation("bias_1", "bias_2")
    assert chart.periods[chart.oscillates] == pytest.approx([analysis.cycles[0].period])
    assert np.ptp(analysis.figure("oscillation").axes[0].get_xlim()) < 4


def test_a_diagram_has_a_row_for_each_layer():
    for task, rows in ((Reflex(neurons=50), [2, 32, 1]), (Chain(), [3, 3, 6, 3])):
        (axes,) = task.network_figure(np.full(task.genes, 0.5)).axes
        heights = [each.center[1] for each in axes.patches if each.get_zorder() == 3]
        assert np.unique(np.negative(heights), return_counts=True)[1].tolist() == rows


@pytest.mark.parametrize(
    ("policy", "arrows"), [("linear", 4 * 2), ("mlp", 4 * 3 + 3 * 2), ("ctrnn", 18 + 3 * 2)]
)
def test_a_gym_policy_has_an_arrow_for_each_weight(policy, arrows):
    task = GymSpec(env_id="CartPole-v1", policy=policy, **{} if policy == "linear" else {"neurons": 3})
    (axes,) = task.network_figure(np.full(task.genes, 0.5)).axes
    assert sum(hasattr(each, "get_arrowstyle") for each in axes.patches) == arrows


def test_the_command_explains_a_layer_of_the_visual_agent(tmp_path, monkeypatch, capsys):
    from visual_agent import VisualAgent

    monkeypatch.chdir(tmp_path)
    some_result(VisualAgent(steps=20, trials=[{}, {"object_x": 9.0}])).save("agent.json")
    options = "--layer", "inter", "--effort", "0.1", "--json", "--out", "agent.html"
    assert run_command("analyze", "agent.json", *options, "--chart", "bias_inter_1", "sensory_4") == 0
    data = json.loads(capsys.readouterr().out)
    assert (data["neurons"][0], data["oscillation"]["y"], data["in_body"]["trials"]) == (
        "inter_1",
        "sensory_4",
        2,
    )
    page = Path("agent.html").read_text("utf-8")
    assert all(words in page for words in ("layer inter</title>", "Where it oscillates", "over 2 trials"))
    assert run_command("analyze", "agent.json", "--chart", "bias_inter_1", "bias_inter_5") == 2
    assert "move together" in capsys.readouterr().err
