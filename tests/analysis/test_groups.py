import json
import math
from itertools import combinations, product

import numpy as np
import pytest
from matplotlib import rcParams
from scipy import stats

import evowalk
from evowalk.analysis.compare import compare
from evowalk.analysis.figures.studies import groups_figure, survival_figure, sweep_figure
from evowalk.analysis.rank_tests import holm
from evowalk.analysis.statistics import summarize, summary_rows
from evowalk.envs.rendering.panels import table_figure
from evowalk.searches.studies.table import StudyTable

SIZE = "task.neurons"


def table(*cells, paired=False):
    """A cell for each list, of values for the column `x` or of whole rows."""
    rows = [
        {SIZE: 3 + cell, "seed": seed if paired else None} | (x if isinstance(x, dict) else {"x": x})
        for cell, values in enumerate(cells)
        for seed, x in enumerate(values)
    ]
    return StudyTable(rows, [SIZE])


def timed(*times, stop=100, **fields):
    return [
        {"target_generation": time, "reached_target": time is not None, "generations": time or stop} | fields
        for time in times
    ]


def pair(*cells, measure="x", paired=False):
    (found,) = compare(table(*cells, paired=paired), measure).pairs
    return found


def test_small_groups_get_exact_p_values():
    # Of 20 ways to deal six values into threes, two part them wholly.
    found = pair([1, 2, 3], [4, 5, 6])
    assert (found.test, found.p_value, found.delta.value) == ("Mann-Whitney", pytest.approx(0.1), -1)
    assert found.delta.low == -1 < found.delta.high
    assert pair([9], [1, 2, 2, 3]).p_value == pytest.approx(2 / 5)
    constant = pair([7] * 30, [7] * 30)
    assert (constant.p_value, constant.delta.value) == (1, 0)


@pytest.mark.parametrize("seed", range(10))
def test_ties_agree_with_counting_pairs_in_every_deal(seed):
    values = [0, 1, 2, *np.random.default_rng(seed).integers(4, size=6).tolist()]

    def delta(chosen):
        return np.mean([np.sign(values[a] - values[b]) for a in chosen for b in range(9) if b not in chosen])

    found, seen = pair(values[:4], values[4:]), delta(range(4))
    assert found.delta.value == pytest.approx(seen)
    as_far = [abs(delta(chosen)) >= abs(seen) - 1e-12 for chosen in combinations(range(9), 4)]
    assert found.p_value == pytest.approx(np.mean(as_far))


def test_large_groups_get_the_normal_approximation_with_its_correction_for_ties():
    # U = 100 / 2 = 50 for the first group, against a mean of 200. The ties are of 10, 20 and 10.
    deviation = math.sqrt(400 / 12 * (41 - (2 * 990 + 7980) / (40 * 39)))
    found = pair([0, 1] * 10, [1, 2] * 10)
    assert found.p_value == pytest.approx(math.erfc(149.5 / deviation / math.sqrt(2)))
    assert found.delta.value == -0.75


def test_the_interval_of_delta_covers_the_truth():
    rng, truth = np.random.default_rng(0), math.erf(0.5)
    deltas = [pair(rng.normal(1, 1, 12).tolist(), rng.normal(0, 1, 8).tolist()).delta for _ in range(200)]
    assert 0.92 <= np.mean([each.low <= truth <= each.high for each in deltas]) <= 0.99


def test_holm_steps_down_and_counts_only_the_tests_made():
    assert holm([0.04, np.nan, 0.01, 0.03, 0.6]) == pytest.approx(
        [0.09, np.nan, 0.04, 0.09, 0.6], nan_ok=True
    )
    found = compare(table(range(5), range(5, 10), range(10, 15), [None]), "x")
    assert [each.corrected_p_value for each in found.pairs] == pytest.approx(
        [6 / 252, 6 / 252, np.nan, 6 / 252, np.nan, np.nan], nan_ok=True
    )
    json.dumps(found.to_dict(), allow_nan=False)


def test_shared_seeds_are_paired_in_any_order_and_count_once():
    first, second = [10, 20, 30, 40, 50, 60, None], [11, 22, 33, 44, 55, 66, 0]
    assert pair(first, second).p_value > 0.5
    rows = table(first, second, paired=True).rows
    shuffled = StudyTable(rows[:7] + rows[:6:-1], [SIZE])
    doubled = StudyTable([row | {"task.dt": dt} for row in rows for dt in (1, 2)], [SIZE, "task.dt"])
    named = StudyTable([row | {"name": "ab"[row[SIZE] - 3]} for row in rows], [SIZE])
    for each, by in ((shuffled, None), (doubled, "neurons"), (named, "name")):
        (found,) = compare(each, "x", by=by).pairs
        assert (found.test, found.p_value) == ("signed-rank, 6 paired seeds", pytest.approx(2 / 64))


@pytest.mark.parametrize("seed", range(5))
def test_tied_pairs_agree_with_trying_every_sign(seed):
    differences = np.random.default_rng(seed).choice([-2, -1, 1, 2, 3], 8)
    ranks = stats.rankdata(abs(differences))
    as_far = [abs(ranks @ signs) >= abs(ranks @ np.sign(differences)) for signs in product((-1, 1), repeat=8)]
    found = pair([5, *differences.tolist()], [5, *[0] * 8], paired=True)
    assert found.p_value == pytest.approx(np.mean(as_far))


def test_searches_that_never_arrived_count_as_the_slowest():
    # By its arrivals alone, the first group would be the faster.
    lucky, steady = timed(1, *[None] * 5), timed(10, 20, 30, 40, 50, 60)
    found = compare(table(lucky, steady), "target_generation")
    assert (found.groups[0].censored, str(found.groups[0].estimate)) == (5, "> 100")
    assert (found.pairs[0].test, found.pairs[0].delta.value) == ("log-rank", pytest.approx(24 / 36))
    found = pair(lucky, steady, measure="target", paired=True)
    assert (found.test, found.p_value) == ("sign, 6 paired seeds", pytest.approx(14 / 64))
    assert pair(timed(1, 2, 3), timed(None, None, None), measure="target").p_value == pytest.approx(0.1)
    assert pair(timed(*[None] * 20), timed(*[None] * 20), measure="target").p_value == 1


def test_a_search_cut_short_has_no_rank_but_an_extinct_one_is_last():
    arrivals = timed(10, 20, 30)
    assert pair(timed(None, None, stop=5), arrivals, measure="target").delta.value == 0
    assert pair(timed(None, None, stop=5, stop_reason="extinct"), arrivals, measure="target").delta.value == 1


def test_the_log_rank_test_of_large_groups_is_scipys():
    first, second = [*range(1, 16), *[None] * 5], range(2, 42, 2)
    expected = stats.logrank(stats.CensoredData(first[:15], right=[100] * 5), list(second)).pvalue
    assert pair(timed(*first), timed(*second), measure="target").p_value == pytest.approx(expected)


def test_true_and_false_give_a_share_and_fishers_test():
    found = compare(table([True] * 12, [True] * 8 + [False] * 4), "x")
    assert [group.estimate.value for group in found.groups] == [1, 8 / 12]
    assert found.pairs[0].p_value == pytest.approx(2 * math.comb(12, 4) / math.comb(24, 4))


def test_gaps_and_failures_are_said_everywhere():
    gappy = table([1, ".5", None, "#N/A", "nan", {"error": "it broke", "x": 9}], [4, 5])
    found = compare(gappy, "x")
    assert [found.to_dict()["groups"][0][name] for name in ("n", "missing", "failed")] == [2, 3, 1]
    assert str(found).splitlines()[2].split() == ["Group", "Name", "n", "No", "value", "Failed", "Median"]
    assert "1 failed, 3 with no value" in sweep_figure(gappy, "x").axes[0].get_title("right")
    (axes,) = groups_figure(gappy, "x").axes
    assert "1 failed, 3 with no value" in axes.get_yticklabels()[0].get_text()
    assert [line.get_xdata().tolist() for line in axes.lines] == [[1, 0.5, 4, 5], [0.75, 4.5]]


def test_groups_and_pairs_can_be_chosen():
    rows = [
        row | {"task.dt": dt, "lab": "ab"[row["x"] > 1]} for row in table([1], [2], [3]).rows for dt in (1, 2)
    ]
    grid = StudyTable(rows, [SIZE, "task.dt"])

    def pairs(tables=grid, **options):
        return [(each.first, each.second) for each in compare(tables, "x", **options).pairs]

    assert len(pairs()) == 15
    assert pairs(over="dt") == [(0, 1), (2, 3), (4, 5)]
    assert pairs(over="neurons", against=2) == [(0, 2), (4, 2)]
    assert [group.name for group in compare(grid, "x", by="lab").groups] == ["lab a", "lab b"]
    both = compare({"old": grid, "new": table([1], [2])}, "x", by="table")
    assert [(group.name, len(group.values)) for group in both.groups] == [("old", 6), ("new", 2)]


def test_a_column_that_is_named_like_a_measure_can_be_had():
    both = table(*(timed(5, target_evaluations=50, evaluations=70) for _ in range(2)))
    assert [compare(both, name).groups[0].values[0] for name in ("evaluations", "column:evaluations")] == [
        50,
        70,
    ]
    assert compare(table([{"evaluations": 7}], [{"evaluations": 8}]), "evaluations").groups[0].values == [7]


@pytest.mark.parametrize(
    ("tables", "options", "words"),
    [
        (table([1], [2]), {"measure": "y"}, "there is no 'y'.*, x"),
        (table([1], ["0,5"]), {"measure": "x"}, "'0,5'"),
        (table([None], [None]), {"measure": "x"}, "no search has a value"),
        (table([1], [2]), {"measure": "target_generation"}, "target_fitness"),
        ({"a": table([1]), "b": table([{"y": 1}])}, {"measure": "x"}, "no 'x' in b"),
        (table([1, 2]), {"measure": "x"}, "no two groups"),
        (table([1], [2]), {"measure": "x", "by": "dt"}, "choose from task.neurons"),
        (table([1], [2]), {"measure": "x", "against": 2}, "from 0 to 1"),
        (table(*[[1]] * 150), {"measure": "x"}, "narrow them"),
        ("study.csv", {}, "from_csv"),
    ],
)
def test_what_cannot_be_compared_is_refused(tables, options, words):
    with pytest.raises(evowalk.InputError, match=words):
        compare(tables, **options)


def test_the_summary_gives_the_steady_velocity_of_those_that_have_one():
    rows = [{"best_fitness": 0.63, "steady_velocity": velocity} for velocity in (0.6, 0.5, 0.4, None)]
    assert [cell.steady_velocity for cell in summarize(table([1]))] == [None]
    assert summarize(table(rows))[0].steady_velocity.value == 0.5
    assert list(summary_rows(table(rows))[0].items())[2:] == [
        ("Best fitness", "0.63"),
        ("Steady velocity", "0.5, of 3"),
    ]


@pytest.mark.parametrize(
    ("draw", "sides"),
    [
        (lambda: sweep_figure(table([0, 1], [1, 1]), "x"), "xy"),
        (lambda: groups_figure(table([2], [2]), "x"), "x"),
        (lambda: survival_figure(table(timed(1, 2))), "x"),
        (lambda: table_figure({"falls": np.array([0, 1, 1])}, ""), "xy"),
    ],
)
def test_counts_have_whole_ticks(draw, sides):
    (axes,) = draw().axes
    for side in sides:
        assert not (getattr(axes, f"get_{side}ticks")() % 1).any()


def test_the_users_own_savefig_embeds_no_type_3_font_and_keeps_their_text(tmp_path):
    figure = survival_figure({r"_$\odd$": table(timed(1, 2))})
    for name in ("figure.pdf", "figure.svg"):
        figure.savefig(tmp_path / name)
    saved = (tmp_path / "figure.pdf").read_bytes()
    assert (b"/Type3" in saved, b"/FontFile2" in saved, rcParams["pdf.fonttype"]) == (False, True, 3)
    assert r"_$\odd$, neurons 3: median 1" in (tmp_path / "figure.svg").read_text("utf-8")


def with_infeasible(*cells, minimize, paired=False):
    """`None` stands for a search that found nothing feasible, and text for one that crashed."""
    task = evowalk.objective(lower=[0], upper=[1], minimize=minimize)
    spec = evowalk.SearchSpec.parse({"task": task}).model_dump_json()
    ended = {"spec": spec, "stop_reason": "max_evaluations"}
    rows = [
        [{"error": x} if isinstance(x, str) else ended | {"best_fitness": x} for x in cell] for cell in cells
    ]
    return table(*rows, paired=paired)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
def test_searches_that_found_nothing_feasible_rank_last(sign, paired):
    lucky, steady = [1, None, None, None, None, None, None, 2], [3, 4, 5, 6, 7, 8, None, 10]

    def compared(stand_in):
        cells = ([stand_in if x is None else sign * x for x in cell] for cell in (lucky, steady))
        return compare(with_infeasible(*cells, minimize=sign > 0, paired=paired), "best_fitness")

    found, penalised = compared(None), compared(sign * 1e200)
    assert found.pairs == penalised.pairs
    assert sign * found.pairs[0].delta.value > 0
    assert [group["infeasible"] for group in found.to_dict()["groups"]] == [6, 1]
    expected = "6.5 (at least 3)" if sign > 0 else "-6.5 (at most -3)"
    assert [str(group.estimate) for group in found.groups] == ["infeasible", expected]


@pytest.mark.parametrize("minimize", [True, False])
def test_infeasible_searches_are_shown_apart_from_crashed_ones(minimize):
    mixed = with_infeasible([None] * 7, [1, None, None, "it broke"], [2, 3, 4, 5, 6, None], minimize=minimize)
    shown = [(row["Failed"], row["Infeasible"], row["Best fitness"][:3]) for row in summary_rows(mixed)]
    assert shown == [("–", "7", "inf"), ("1", "2", "inf"), ("–", "1", "4.5" if minimize else "3.5")]
    for means in (False, True):
        title = sweep_figure(mixed, means=means).axes[0].get_title("right")
        assert title == "Ranked last: 10 infeasible. Searches left out: 1 failed"
    (axes,) = groups_figure(mixed).axes
    assert "n = 3, 2 infeasible (and 1 failed)" in axes.get_yticklabels()[1].get_text()
    (crosses,) = (line for line in axes.lines if line.get_label() == "Infeasible")
    assert crosses.get_xdata().tolist() == [float(minimize)] * 10


@pytest.mark.parametrize(("m", "n"), [(1, 9), (7, 12), (50, 31), (51, 70)])
def test_p_values_are_scipys(m, n):
    rng = np.random.default_rng(m)
    first, second = rng.normal(0.5, size=m), rng.normal(size=n)

    def p_value(*cells, paired=False):
        return pytest.approx(pair(*(cell.tolist() for cell in cells), paired=paired).p_value)

    method = "exact" if n <= 50 else "asymptotic"
    assert p_value(first, second) == stats.mannwhitneyu(first, second, method=method).pvalue
    before = rng.normal(size=m)
    assert p_value(first, before, paired=True) == stats.wilcoxon(first - before).pvalue
    counts = [[(cell > 0).sum(), (cell <= 0).sum()] for cell in (first, second)]
    assert p_value(first > 0, second > 0) == stats.fisher_exact(counts).pvalue
    if m > 10:
        first, second = first.round(), second.round()
        assert p_value(first, second) == stats.mannwhitneyu(first, second).pvalue
