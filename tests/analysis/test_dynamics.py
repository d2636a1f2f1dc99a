"""The continuous equations. Cycles in bulk, the body and the page are in tests/slow/check_analysis.py."""

import numpy as np
import pytest
from circuits import CHAOS, KINDS, NINE_EQUILIBRIA, OSCILLATOR, folds, missed, random_circuit, slopes, solved

import evowalk
from evowalk import Circuit, InputError
from evowalk.analysis.dynamics.equilibria import find_roots


def test_beers_oscillator():
    analysis = evowalk.analyze(OSCILLATOR)
    (point,), (cycle,) = analysis.equilibria, analysis.cycles
    assert point.state == pytest.approx([2.75, 1.75])
    assert point.eigenvalues == pytest.approx([0.125 + 0.25j, 0.125 - 0.25j])
    assert (point.kind, point.stable, analysis.is_complete) == ("unstable focus", False, True)
    assert (round(cycle.period, 2), cycle.stable, analysis.lyapunov) == (29.00, True, 0)
    assert solved(OSCILLATOR, cycle.states[0], cycle.period) == pytest.approx(cycle.states[0], abs=1e-6)
    assert list(map(str, cycle.switches)) == ["1 on", "2 off", "1 off", "2 on"]
    # Liouville's formula.
    traces = np.trace(analysis.equations.jacobians(cycle.states), axis1=1, axis2=2)
    assert cycle.multipliers == pytest.approx([np.exp(np.trapezoid(traces, cycle.times))], rel=1e-3)


def test_nine_equilibria():
    analysis = evowalk.analyze(NINE_EQUILIBRIA)
    kinds = sorted(each.kind for each in analysis.equilibria)
    assert kinds == ["saddle"] * 4 + ["stable node"] * 4 + ["unstable node"]
    assert analysis.cycles == []
    assert analysis.lyapunov == pytest.approx(analysis.equilibria[0].eigenvalues[0].real)


def test_chaos():
    analysis = evowalk.analyze(CHAOS)
    assert [each.kind for each in analysis.equilibria] == ["saddle-focus"] * 3
    assert analysis.lyapunov == pytest.approx(0.010, abs=0.001)
    assert ([each.kind for each in analysis.attractors], analysis.cycles) == (["chaos"], [])


@pytest.mark.parametrize("kind", KINDS)
def test_no_multi_start_search_finds_more(kind):
    rng = np.random.default_rng(0)
    for n in range(1, 7):
        analysis = evowalk.analyze(circuit := random_circuit(rng, n, kind))
        assert analysis.is_complete
        assert missed(circuit, analysis, rng, 40) == []
        assert np.abs(slopes(circuit, np.array([each.state for each in analysis.equilibria]))).max() < 1e-6
        # Poincaré and Hopf: one more has an even number of growing directions than an odd one.
        assert sum((-1) ** (each.eigenvalues.real > 0).sum() for each in analysis.equilibria) == 1


@pytest.mark.parametrize(("offset", "count"), [(1e-9, 3**4), (-1e-9, 1)])
def test_equilibria_are_told_apart_beside_a_fold(offset, count):
    analysis = evowalk.analyze(Circuit(np.ones(4), np.full(4, folds(8)[0] + offset), 8 * np.eye(4)))
    assert (len(analysis.equilibria), analysis.is_complete) == (count, True)


@pytest.mark.parametrize("weights", [4 * np.eye(2), [[3, 1], [1, 3]]])
def test_a_degenerate_equilibrium_is_found_and_not_called_proved(weights):
    analysis = evowalk.analyze(Circuit([1, 1], [-2, -2], weights))
    (point,) = analysis.equilibria
    assert point.state == pytest.approx([2, 2], abs=1e-3)
    assert (point.kind, analysis.is_complete) == ("non-hyperbolic", False)


def test_a_proof_that_is_given_up_leaves_a_sample():
    circuit = random_circuit(np.random.default_rng(0), 6, "bistable")
    some, whole = (evowalk.analyze(circuit, effort=effort).equilibria for effort in (1e-4, 1))
    assert (some.is_complete, whole.is_complete) == (False, True)
    assert {tuple(each.state.round(5)) for each in some} < {tuple(each.state.round(5)) for each in whole}
    assert some


def test_a_sample_finds_the_equilibria_that_a_proof_does():
    circuit = random_circuit(np.random.default_rng(0), 10, "uniform")
    batch = evowalk.analyze(circuit).equations.at(None)
    sampled, proved = (find_roots(batch, 0.2, tries_proof=tries) for tries in (False, True))
    assert (sampled.is_complete[0], proved.is_complete[0]) == (False, True)
    assert np.sort(sampled.x, axis=0) == pytest.approx(np.sort(proved.x, axis=0))


def test_a_sampled_diagram_has_no_curve_that_breaks_off():
    circuit = random_circuit(np.random.default_rng(0), 4, "bistable")
    diagram = evowalk.analyze(circuit, effort=1e-4).bifurcation("input_1")
    assert not diagram.is_complete
    assert diagram.branches
    for values, states, _ in diagram.branches:
        is_at_edges = np.isclose(values[[0, -1], None], [diagram.low, diagram.high]).any(1).all()
        assert is_at_edges or np.allclose(states[0], states[-1], atol=1e-4)


def test_a_hopf_point_has_no_cycle():
    assert evowalk.analyze(Circuit([1, 1], [-2.5, -1.5], [[4, -1], [1, 4]])).cycles == []


def test_a_switch_beside_an_oscillator_makes_two_stable_cycles_and_one_between():
    weights = np.array([[4.5, -1, 0], [1, 4.5, 0], [0.05, 0, 5]])
    cycles = evowalk.analyze(circuit := Circuit([1, 1, 9], [-2.76, -1.75, -2.5], weights)).cycles
    assert [cycle.stability for cycle in cycles] == ["stable", "stable", "unstable"]
    for cycle in cycles:
        assert solved(circuit, cycle.states[0], cycle.period) == pytest.approx(cycle.states[0], abs=1e-6)


def test_an_unstable_cycle_divides_rest_from_rhythm():
    analysis = evowalk.analyze(circuit := Circuit([0.21, 1], [-11.4, -0.3], [[9, -6], [9, 4]]))
    (point,), (outer, inner) = analysis.equilibria, analysis.cycles
    assert (point.stable, outer.stable, inner.stability) == (True, True, "unstable")
    assert solved(circuit, inner.states[0], inner.period) == pytest.approx(inner.states[0], abs=1e-6)


def test_folds_lie_where_the_formula_has_them():
    analysis = evowalk.analyze(Circuit([2], [-1], [[8]]))
    diagram, expected = analysis.bifurcation("input 1"), np.add(folds(8), 1)
    assert [each.kind for each in diagram.points] == ["fold", "fold"]
    assert [each.value for each in diagram.points] == pytest.approx(expected, abs=1e-7)
    assert analysis.input_output(1).folds == pytest.approx(expected)
    assert len(diagram.branches) == 1


def test_a_time_constant_moves_a_hopf_point():
    # The trace at the centre is 0.25 / τ₁ − 0.5.
    circuit = Circuit([1, 1], [-4, 0], [[5, -2], [3, 2]])
    (point,) = evowalk.analyze(circuit).bifurcation("time_constant_1", 0.1, 3).points
    assert (point.kind, point.value) == ("Hopf", pytest.approx(0.5, abs=1e-7))


def test_a_pitchfork_is_no_fold():
    with_gain = evowalk.analyze(Circuit([1], [-2.5], [[5]])).bifurcation("gain_1", 0.1, 2)
    assert [(each.kind, round(each.value, 4)) for each in with_gain.points] == [("branch", 0.8)]


def test_sensors_lesions_and_inputs_enter_the_equations():
    circuit = Circuit([1, 1, 1], [0, 0, 0], [[0, 0, 0], [0, 0, 0], [4, 0, 0]], sensor_weights=[0, 3, 0])
    (intact,) = evowalk.analyze(circuit, inputs={"angle": 0.5, "input_1": 1}).equilibria
    (lesioned,) = evowalk.analyze(circuit, lesions=[3]).equilibria
    assert intact.state == pytest.approx([3, 1.5, 0])
    assert lesioned.outputs == pytest.approx([0.5, 0.5, 0])


@pytest.mark.parametrize(
    ("call", "field"),
    [
        (lambda: evowalk.analyze(evowalk.search("oscillator", "random", max_generations=0)), "task"),
        (lambda: evowalk.analyze([1, 2]), "source"),
        (lambda: evowalk.analyze(CHAOS, row=0), "row"),
        (lambda: evowalk.analyze(CHAOS, effort=0), "effort"),
        (lambda: evowalk.analyze(CHAOS, max_seconds=0), "max_seconds"),
        (lambda: evowalk.analyze(CHAOS).oscillation("bias_1", "bias_2", points=1), "points"),
        (lambda: evowalk.analyze(CHAOS, inputs={"angle": 1}), "inputs"),
        (lambda: evowalk.analyze(CHAOS, inputs={"input_1": np.nan}), "inputs.input_1"),
        (lambda: evowalk.analyze(Circuit([1], [1e300], [[1]])), "circuit"),
        (lambda: evowalk.analyze(CHAOS).bifurcation("bias_4"), "parameter"),
        (lambda: evowalk.analyze(CHAOS).bifurcation("bias_1", 2, 1), "high"),
        (lambda: evowalk.analyze(CHAOS).bifurcation("time_constant_1", 0, 1), "low"),
        (lambda: evowalk.analyze(CHAOS).sweep("bias_1", [np.inf]), "values"),
        (lambda: evowalk.analyze(CHAOS).input_output(0), "neuron"),
        (lambda: evowalk.analyze(CHAOS).figure("portraits"), "name"),
    ],
)
def test_bad_input_names_its_field(call, field):
    with pytest.raises(InputError) as refused:
        call()
    assert refused.value.field == field
