"""Declared networks and their tools, against a plain implementation."""

import numpy as np
import pytest
from beads import TAUS, WEIGHTS, Bead, Copied, Hebbian, Layered, Mirrored, Mixed, genome_of
from plain_network import PlainCtrnn, slide

import evowalk
from evowalk import Genes, InputError, Layer, Link, Network
from evowalk.envs.models.genome import Genome

TOOLS = [
    {"lesions": [2]},
    {"clamps": [[1, 0.8], [4, 0.1]]},
    {"cut_connections": [[1, 2], [2, 4]]},
    {"sensors_off": True},
    {"modulation_amplitude": 0.7, "modulation_period": 1.3},
    {"start_states": [1, -2, 3, 0.5]},
    {"ctrnn_method": "rk4"},
]
ALL_TOOLS = {name: value for tool in TOOLS for name, value in tool.items()} | {
    "lesions": [],
    "sensors_off": False,
}


def score(task, genome=None):
    return evowalk.evaluate([genome_of(task) if genome is None else genome], task)[0]


def plain_layered(**tools):
    genes, weights = genome_of(Layered(compiled=False)), np.zeros((6, 4))
    weights[:2] = 4 * np.hstack(genes[5:].reshape(2, 2, 2))
    weights[4:, :2] = [[2, 0], [1, -3]]
    taus, biases, gain = 2 + genes[:2], 4 * genes[2:4], 2 + genes[4]
    return PlainCtrnn([*taus, 2, 2], [*biases, 0.5, -1], [gain, gain, 1, 1], weights, **tools)


@pytest.mark.parametrize(
    ("tools", "compiled"), [*((each, False) for each in TOOLS), (ALL_TOOLS, True)], ids=str
)
def test_each_tool_acts_as_in_a_plain_network(tools, compiled):
    network, untouched = plain_layered(**tools), plain_layered()
    expected = slide(lambda inputs: network.step(inputs)[2:], 25)
    assert score(Layered(compiled=compiled, **tools)) == pytest.approx(expected, abs=1e-11)
    assert abs(expected - slide(lambda inputs: untouched.step(inputs)[2:], 25)) > 1e-8


@pytest.mark.parametrize("tools", [{}, {"cut_connections": [[1, 3]]}, {"lesions": [1]}], ids=str)
def test_a_body_changes_its_network_and_what_is_cut_stays_cut(tools):
    network = plain_layered(**tools)

    def control(inputs):
        outputs = np.array(network.step(inputs))
        network.weights[:2, 2:] += 0.05 * np.outer(outputs[:2], outputs[2:])
        network.biases[2:] -= 0.02 * outputs[2:]
        return outputs[2:]

    assert score(Hebbian(compiled=not tools, **tools)) == pytest.approx(slide(control, 25), abs=1e-11)


def test_mirrored_and_shared_genes_set_several_parameters():
    genes, weights = genome_of(Mirrored()), np.zeros((7, 5))
    (t, u), biases, both, (a, b, c, d, e) = 2 + genes[:2], 4 * genes[2:5], 2 + genes[5], 4 * genes[6:]
    weights[5:, :3], weights[:3, 3:] = [[a, b, c], [c, b, a]], [[d, 0], [e, e], [0, d]]
    network = PlainCtrnn([t, u, t, both, both], [*biases, 0, 0], [1, 1, 1, both, both], weights)
    assert score(Mirrored()) == pytest.approx(slide(lambda inputs: network.step(inputs)[3:], 25), abs=1e-11)


@pytest.mark.parametrize("tools", [{}, {"cut_connections": [[3, 4]]}, {"lesions": [2]}], ids=str)
def test_copies_share_genes_but_not_lesions(tools):
    task, weights = Copied(compiled=not tools, **tools), np.zeros((6, 4))
    genes = genome_of(task)
    weights[:2, :2] = weights[2:4, 2:] = 4 * genes[4:8].reshape(2, 2)
    weights[:2, 2:], weights[4:] = np.diag(4 * genes[8:]), [[2, -1, 0, 0], [0, 0, 2, -1]]
    network = PlainCtrnn(np.tile(2 + genes[:2], 2), np.tile(4 * genes[2:4], 2), [1] * 4, weights, **tools)
    assert score(task) == pytest.approx(slide(lambda inputs: network.step(inputs)[::2], 25), abs=1e-11)


def test_feed_forward_layers_act_within_the_step():
    genes, state = 4 * genome_of(Mixed(), 1), np.zeros(1)

    def control(inputs):
        features = np.maximum(inputs @ genes[2:6].reshape(2, 2) + genes[:2], 0)
        state[:] += 0.1 / 2 * (features @ genes[6:8] - state)
        return np.clip((0.5 * np.tanh(state) * genes[8:] + 1) / 2, 0, 1)

    assert score(Mixed(), genes / 4) == pytest.approx(slide(control, 25), abs=1e-11)
    assert abs(state[0]) > 0.01


def test_noise_is_what_a_plain_step_leaves_unexplained():
    task = Layered(noise=0.5, steps=1500)
    s, network, kicks = task.replay(genome_of(task), 0).states, plain_layered(), []
    states = np.hstack([s.inter_states, s.motor_states])
    for x, before, after in zip(s.x, states, states[1:], strict=False):
        network.states, network.outputs = before, network.outputs_at(before)
        network.step([np.sin(3 * x), x])
        kicks.append((after - network.states) / (0.5 * np.sqrt(0.1)))
    # Both this step's and the next's, so that they are independent over time too.
    both = np.hstack([kicks[:-1], kicks[1:]])
    np.testing.assert_allclose(both.T @ both / len(both), np.eye(8), atol=4 * np.sqrt(2 / len(both)))


def test_start_states_spread_about_the_given_ones():
    task = Layered(start_states=[5, 0, 0, -5], start_state_spread=2, steps=1)
    starts = [task.replay(genome_of(task), seed).states for seed in range(40)]
    shifts = np.array([[*s.inter_states[0], *s.motor_states[0]] for s in starts]) - [5, 0, 0, -5]
    assert -2 <= shifts.min() < -1.8 < 1.8 < shifts.max() <= 2
    assert len(np.unique(shifts)) == shifts.size


def noise_of(model):
    return model.noise


def test_a_model_keeps_the_names_that_it_uses_for_itself():
    class Base(Bead):
        noise = 0.25
        lesions = "left"

        def network(self, s):
            return self.noise * len(self.lesions)

        def clamps(self):
            return 2

        def fitness(self, s, total):
            return s.x + self.network(s) * self.clamps()

    class Derived(Base):
        noise = 0.5

    class Mixin:
        def fitness(self, s, total):
            return s.x + self.noise

    class WithMixin(Mixin, Bead):
        noise = 0.5

    class Late(Bead):
        noise = 0.5

    class Reader(Late):
        def fitness(self, s, total):
            return s.x + self.noise

    class Helped(Bead):
        noise = 0.5

        def fitness(self, s, total):
            return s.x + noise_of(self)

    class Constants:
        noise = 0.5

    class Constant(Constants, Mixin, Bead):
        pass

    plain = score(Bead(compiled=False))
    assert score(Late(compiled=False)) == score(Bead(noise=0.5, compiled=False)) != plain
    for task in (Helped(compiled=False), Constant(compiled=False)):
        assert score(task) == pytest.approx(plain + 0.5), type(task)
    for task, added in (Base(), 2), (Base(noise=1), 8), (Derived(), 4), (WithMixin(), 0.5), (Reader(), 0.5):
        assert score(task.replace(compiled=False)) == pytest.approx(plain + added), type(task)
    assert score(Base(sensors_off=True, compiled=False)) == score(Bead(sensors_off=True, compiled=False)) + 2


def cells(size=2, **options):
    return Layer("cell", size, **{"time_constants": TAUS} | options)


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: Network([cells()]), "each Layer and Link as an argument"),
        (lambda: Network(cells(), cells()), "two of its parts are called 'cell'"),
        (lambda: Network(cells(), Link("cel", "cell", 1)), "no layer 'cel'.*cell"),
        (lambda: Network(cells(), Link("cell", "observation", 1)), "no layer 'observation'"),
        (lambda: Network(cells(1)), "a neuron for each of the 2 actions"),
        (lambda: Network(cells(0)), "cell.size"),
        (lambda: Network(cells(activation="tahn")), "tanh"),
        (lambda: Network(cells(time_constants=Genes(0, 1))), "above zero"),
        (lambda: Network(cells(time_constants=[])), "time_constants"),
        (lambda: Network(cells(biases=[1, 2, 3])), r"cell_biases.*\(2,\)"),
        (lambda: Network(cells(biases="big")), "cell.biases"),
        (lambda: Network(cells(biases=Genes(0, 1, 3))), "leave the shape"),
        (lambda: Network(cells(biases=Genes(0, 1, name="cell_time_constants"))), "to share the genes"),
        (lambda: Network(cells(biases=Genes([0, 0], [1, 2]))), "Genes"),
        (lambda: Network(cells(3), Link("observation", "cell", 1, connections="one_to_one")), "2 units to 3"),
        (lambda: Network(cells(), Link("cell", "cell", WEIGHTS, between="next")), "nothing to couple"),
        (lambda: Network(cells(), Link("cell", "cell", 1, between=[(0, 2)]), copies=2), "from 0 to 1"),
        (lambda: Network(cells(), copies=3), "3 copies"),
        (lambda: Network(cells(), Link("cell", "cell", 1, name="x")), "it has 'x'"),
        (lambda: Network(cells(), Link("cell", "cell", 1, name="rng")), "rng"),
        (lambda: Network(cells(), Link("cell", "cell", 1, name="a b")), "name"),
        (lambda: Network(cells(time_constants=1)), "0 genes"),
        (lambda: (cells(),), "Network"),
    ],
)
def test_a_bad_declaration_says_what_is_wrong(declare, message):
    def use():
        class Bad(Bead):
            network = declare()

        return Bad(compiled=False).genes

    with pytest.raises(evowalk.EvowalkError, match=message):
        use()


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ({"lesions": [5]}, "from 1 to 4"),
        ({"lesions": [1], "clamps": [[1, 0.5]]}, "two levels"),
        ({"cut_connections": [[3, 1]]}, r"no connection from 3 \(motor_1\)"),
        ({"start_states": [1]}, "give 4 numbers"),
    ],
)
def test_a_tool_must_fit_the_network(tools, message):
    with pytest.raises(InputError, match=message):
        score(Layered(compiled=False, **tools))


def test_a_network_of_copies_is_traced_once():
    program = Genome(Copied()).program
    program.stage("step")
    assert Genome(Copied()).program is program
