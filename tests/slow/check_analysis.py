"""The analysis of circuits in their bodies, the page, the command, and the dynamics on many circuits."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from circuits import CHAOS, KINDS, OSCILLATOR, missed, random_circuit, solved
from commands import run_command
from own_models import Swing

import evowalk
from evowalk import Circuit, InputError
from evowalk.searches.studies.table import StudyTable


@pytest.fixture(scope="module")
def walker():
    return evowalk.search({"kind": "walker", "angle_sensor": True}, seed=1, max_evaluations=10_000)


@pytest.fixture(scope="module")
def table_file(tmp_path_factory):
    path, search = tmp_path_factory.mktemp("study") / "study.csv", {"task": "walker", "max_evaluations": 3000}
    evowalk.study(search=search, grid={"task.neurons": [3, 6]}, replicates=6, seed=0, workers=1, output=path)
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_branches_hold_every_equilibrium_between_the_slices(kind):
    rng = np.random.default_rng(1)
    for n in (1, 2, 3, 4, 5):
        circuit = random_circuit(rng, n, kind)
        diagram = evowalk.analyze(circuit).bifurcation("input_1")
        for value in rng.uniform(diagram.low, diagram.high, 10):
            crossings = sum(np.count_nonzero(np.diff(branch.values > value)) for branch in diagram.branches)
            assert crossings == len(evowalk.analyze(circuit, inputs={"input_1": value}).equilibria)
        for point in diagram.points:
            jacobian = evowalk.analyze(circuit).equations.jacobians(point.state)
            critical = min(np.linalg.eigvals(jacobian), key=lambda value: abs(value.real))
            assert abs(critical.real) < 1e-4
            assert bool(critical.imag) == (point.kind == "Hopf")


def test_evolved_circuits_agree_with_scipy(table_file):
    table, rng = StudyTable.from_csv(table_file), np.random.default_rng(0)
    for row, described in zip(table.rows, evowalk.with_dynamics(table).rows, strict=True):
        circuit, analysis = Circuit.from_genome(table.genome(row["row"])), evowalk.analyze(row)
        assert analysis.is_complete
        assert missed(circuit, analysis, rng, 300) == []
        assert described["dynamics_equilibria"] == len(analysis.equilibria)
        end = solved(circuit, np.zeros(circuit.neurons), 1500)
        if described["dynamics_kind"] == "cycle":
            assert solved(circuit, end, described["dynamics_period"]) == pytest.approx(end, abs=1e-3)
        else:
            assert analysis.attractor.state == pytest.approx(end, abs=1e-3)


def test_scores_are_those_of_the_task(walker):
    analysis, task, genome = evowalk.analyze(walker), walker.spec.task, walker.best_genome

    def score(genes=genome, **changes):
        return pytest.approx(evowalk.evaluate([genes], task.replace(**changes))[0], abs=1e-6)

    lesions = {each.name: each.score for each in analysis.lesions}
    assert (len(lesions), analysis.score) == (16, score())
    assert lesions["neuron 3"] == score(lesions=[3])
    assert lesions["1 → 2"] == score(cut_connections=[(1, 2)])
    assert lesions["angle sensor"] == score(sensors_off=True)
    assert analysis.sweep("weight_angle_2", [8]).scores[0] == score(
        np.where(np.arange(18) == 16, 0.5, genome)
    )
    assert dict(zip(*analysis.robustness["dt"], strict=True))[0.05] == score(dt=0.05, steps=4400)
    (levels, noisy), (spreads, started) = analysis.robustness["neurons"], analysis.robustness["start"]
    assert noisy[5, 0] == score(noise=levels[5])
    assert started[5, 0] == score(start_state_spread=spreads[5])
    mutants = analysis.robustness["genes"].scores.mean(1)
    assert mutants[0] > 0.9 * analysis.score > 2 * mutants[-1]


def test_the_orbit_is_the_end_of_a_long_replay(walker):
    orbit = evowalk.analyze(walker).orbit
    walk = evowalk.replay(walker, steps=round(orbit.times[-1] / 0.1))
    assert orbit.period == pytest.approx(evowalk.replay(walker).measures()["period"])
    assert orbit.outputs[-1, 1] == walk.table()["output_2"][-1]
    assert orbit.inputs["angle"][-1] * np.pi / 6 == pytest.approx(walk.table()["angle"][-1])
    assert evowalk.analyze(walker).equations.outputs(orbit.states) == pytest.approx(orbit.outputs)


@pytest.mark.parametrize(
    ("task", "phrases"),
    [
        ({}, ["It walks", "central pattern generator", "without any one neuron"]),
        ({"neurons": 1, "motors": 1, "angle_sensor": True}, ["It walks", "a reflex", "the angle sensor"]),
        ({"neurons": 1, "motors": 1}, ["It does not walk", "comes to rest"]),
    ],
)
def test_the_summary_says_whether_it_walks_and_why(task, phrases):
    result = evowalk.search({"kind": "walker"} | task, seed=0, max_evaluations=5000)
    summary = " ".join(evowalk.analyze(result).summary())
    assert summary.startswith(phrases[0])
    assert all(phrase in summary for phrase in phrases)


def test_a_page_names_its_trial_and_shows_every_neuron_and_weight():
    task = {"kind": "walker", "neurons": 7, "trials": [{}, {"max_force": 0.04}]}
    analysis = evowalk.analyze(evowalk.search(task, seed=0, max_generations=1), effort=0.1)
    page = analysis.to_html()
    assert "trial 1</title>" in page
    assert all(f"<td>{weight:.4g}</td>".replace("-", "−") in page for weight in analysis.network.weights.flat)
    assert len(analysis.figure("input_output").axes) == 7


def test_only_what_is_asked_for_is_computed(walker):
    analysis = evowalk.analyze(walker)
    assert analysis.equilibria
    assert not vars(analysis).keys() & {"_fates", "orbit", "lesions", "score"}


def test_a_model_is_scored_as_its_search_was():
    task = Swing(episodes=3)
    result = evowalk.search(task, "random", seed=0, max_generations=3)
    analysis, genome = evowalk.analyze(result, seed=5), result.best_genome.copy()
    assert analysis.score == pytest.approx(evowalk.evaluate([genome], task, seed=5)[0])
    genome[1 + 2 + 2 + 1] = 0
    cut = next(each for each in analysis.lesions if each.name == "1 → 2")
    assert cut.score == pytest.approx(evowalk.evaluate([genome], task, seed=5)[0])
    steps, noisy = analysis.robustness["dt"], analysis.robustness["neurons"].scores
    assert steps.scores[-1] == pytest.approx(analysis.score)
    assert abs(steps.scores[0] - steps.scores[1]) < abs(steps.scores[0] - steps.scores[-1])
    assert 0 < noisy[0].std() < noisy[-1].std()
    assert "observation 2" in analysis.to_html()


def test_a_model_that_steps_its_own_circuit_says_what_is_left_out():
    class Unnamed(evowalk.Model):
        steps, state, actions = 20, {"states": 2, "outputs": 2}, Swing.actions
        genome = {"weights": evowalk.Genes(-4, 4, (2, 2))}

        def observe(self, s):
            return 0.0

        def control(self, s, observation):
            s.outputs = 1 / (1 + np.exp(-s.states - s.biases))
            s.states += 0.1 * (s.outputs @ s.weights - s.states) / s.time_constants
            s.weights += 0.01
            return s.outputs[0]

        def step(self, s, action):
            return action[0]

    class Named(Unnamed):
        genome = {
            "time_constants": evowalk.Genes(1, 2, 2),
            "biases": evowalk.Genes(-4, 4, 2),
        } | Unnamed.genome

    analysis = evowalk.analyze(result := evowalk.search(Named(), "random", seed=0, max_generations=0))
    data, parts = analysis.to_json(), Named().describe(result.best_genome)
    assert data["in_body"]["score"] == pytest.approx(result.best_fitness)
    assert analysis.equations.weights.tolist() == parts["weights"]
    assert (data["in_body"]["lesions"], list(data["in_body"]["robustness"])) == ([], ["genes"])
    assert "Lesions, cuts, noise" in data["notes"][0]
    assert len(analysis.sweeps) == 8
    with pytest.raises(InputError, match="cannot lesion"):
        analysis.figure("lesions")
    with pytest.raises(InputError, match="no CTRNN"):
        Unnamed().embodied(np.zeros(4), 0)


@pytest.mark.parametrize(
    ("circuit", "changes", "words"),
    [
        (OSCILLATOR, {}, "a stable one of period 29"),
        (CHAOS, {"modulation_amplitude": 0.1, "noise": 0.01}, "is chaotic"),
        (Circuit([1], [-4], [[8]], gains=[0]), {}, "comes to rest"),
        (Circuit([0.01] * 3, [0] * 3, np.ones((3, 3))), {"lesions": [2]}, "not to be trusted"),
        (random_circuit(np.random.default_rng(0), 12, "uniform"), {"effort": 1e-4}, "only sampled"),
    ],
)
def test_the_page_stands_alone(circuit, changes, words):
    analysis = evowalk.analyze(circuit, **changes)
    page = analysis.to_html()
    assert words in page
    assert page.count('src="data:image/png') >= 8
    assert not re.search(r'<script|href=|src="(?!data:)', page)
    assert words in analysis._repr_html_()
    json.dumps(analysis.to_json(), allow_nan=False)


def test_a_report_names_what_it_had_no_time_for(walker):
    analysis = evowalk.analyze(walker, max_seconds=1e-9)
    data, parts = analysis.to_json(["bias_1"]), ["equilibria and cycles", "lesions", "robustness", "sweeps"]
    assert data["left_out"] == [f"the {part}" for part in parts]
    assert (data["in_body"]["lesions"], "equilibria" in data, len(data["bifurcations"])) == (None, False, 1)
    for text in (" ".join(analysis.summary()), analysis.to_html(), analysis._repr_html_()):
        assert "no time for the equilibria and cycles, the lesions, the robustness and the sweeps" in text
    assert analysis.lesions == evowalk.analyze(walker).lesions


def test_a_chart_that_nobody_asked_for_is_as_fine_as_the_effort_allows():
    coarse, fine = (evowalk.analyze(OSCILLATOR, effort=effort) for effort in (0.01, 1))
    assert [each.affordable_points("bias_1", "bias_2") for each in (coarse, fine)] == [7, 25]
    assert len(coarse.to_json(chart=["bias_1", "bias_2"])["oscillation"]["x_values"]) == 25


def test_the_command_writes_a_page_and_spares_other_files(walker, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    walker.save("<b>.json")
    assert run_command("analyze", "<b>.json", "--parameter", "weight_1_2") == 0
    assert "It is proved" in capsys.readouterr().out
    page = Path("<b>.html").read_text("utf-8")
    assert "<b>" not in page
    assert all(words in page for words in ("reading of angle sensor", "weight from 1 to 2"))

    assert run_command("analyze", "<b>.json", "--json", "--set", "dt=0.05", "--input", "angle=1") == 0
    data = json.loads(capsys.readouterr().out)
    assert (data["in_body"]["dt"], data["parameters"]["angle"]) == (0.05, 1)

    Path("mine.html").write_text("<!DOCTYPE html><title>Mine</title>")
    for arguments in (["--out", "mine.html"], ["--out", "<b>.json"], ["--parameter", "bias"], ["--row", "1"]):
        assert run_command("analyze", "<b>.json", *arguments) == 2
        assert capsys.readouterr().err.count("\n") == 1
    assert "Mine" in Path("mine.html").read_text()

    evowalk.write_circuit(CHAOS, "chaos.ns")
    for source in ("<b>.json", "chaos.ns"):
        assert run_command("plot", "network", source, "--out", "network.svg") == 0
        assert "forward swing" in Path("network.svg").read_text("utf-8")


def test_a_table_gains_columns_and_keeps_the_users_own(table_file, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    lines = table_file.read_text("utf-8").splitlines()
    Path("mine.csv").write_text("".join(f"{line},{'007' if k else 'code'}\n" for k, line in enumerate(lines)))
    assert run_command("analyze", "mine.csv") == 0
    assert run_command("analyze", "mine.csv", "--out", "mine.csv") == 2
    assert run_command("analyze", "mine-dynamics.csv", "--out", "again.csv") == 0
    assert Path("again.csv").read_text() == Path("mine-dynamics.csv").read_text()
    assert Path("again.csv").read_text().count(",007,") == 12
    table = StudyTable.from_csv("again.csv")
    assert "altered" not in caplog.text
    assert ("cycle",) in table.groups("dynamics_kind")
    assert run_command("analyze", "again.csv", "--row", "2", "--json") == 0
