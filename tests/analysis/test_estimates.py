import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from evowalk import InputError
from evowalk.analysis.estimates import Estimate, mean, median, ratio, share
from evowalk.analysis.survival import Durations, log_rank_p_value

# Freireich et al. (1963): weeks of remission under 6-MP and placebo, the textbook case of censoring.
TREATED = Durations(
    [6, 6, 6, 7, 10, 13, 16, 22, 23, 6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35], [True] * 9 + [False] * 12
)
PLACEBO = Durations([1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23])


def test_textbook_medians_intervals_and_log_rank():
    assert TREATED.median() == Estimate(23, 13, math.inf, 35)
    assert PLACEBO.median() == Estimate(8, 4, 11, 23)
    assert TREATED.arrived_by(10).value == pytest.approx(1 - 0.7529, abs=1e-4)
    assert log_rank_p_value(TREATED, PLACEBO) == pytest.approx(4.17e-5, rel=0.01)


def test_median_intervals_cover_the_truth_under_censoring():
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(300):
        times, stops = rng.exponential(100, 60), rng.uniform(50, 300, 60)
        found = Durations(np.minimum(times, stops), times <= stops).median()
        covered += found.low <= 100 * math.log(2) <= found.high
    assert 0.92 <= covered / 300 <= 0.99


@settings(max_examples=60)
@given(st.lists(st.integers(0, 30), min_size=1, max_size=40), st.integers(0, 30))
def test_one_stop_for_all_gives_the_plain_median_or_says_it_lies_beyond(times, stop):
    times = np.array(times)
    found = Durations(times.clip(max=stop), times <= stop).median()
    middle = np.sort(times)[(len(times) - 1) // 2]
    assert found.value == (middle if middle <= stop else math.inf)
    assert found.low <= found.value <= found.high


def test_what_the_data_cannot_say_is_left_open():
    never = Durations([250] * 20, [False] * 20)
    assert str(never.median()) == "> 250"
    assert never.arrived_by(100).high == pytest.approx(share(0, 20).high)
    assert math.isnan(never.arrived_by(251).value)
    assert never.exponential_fit() is None
    assert str(never.fit_estimates()["rate"]) == str(Durations([]).median()) == "–"
    assert Durations([5, 5]).median().high == math.inf
    assert str(Durations([5] * 20).median()) == "5 (5 to 5)"


@pytest.mark.parametrize("scale", [1, 1e6])
def test_the_fit_finds_the_rate_at_any_scale(scale):
    times = np.random.default_rng(1).exponential(100 * scale, 5000).round()
    durations = Durations(times.clip(max=200 * scale), times <= 200 * scale)
    fit = durations.exponential_fit()
    assert (fit.initial, fit.rate * scale, fit.median / scale) == pytest.approx((1, 0.01, 69.3), rel=0.04)
    assert fit.r_squared > 0.995
    assert durations.rate().value * scale == pytest.approx(0.01, rel=0.04)


def test_the_fit_ignores_the_slowest_tenth():
    times = np.random.default_rng(2).exponential(100, 300).round()
    stretched = np.where(times > np.quantile(times, 0.92), 50_000, times)
    assert Durations(stretched).exponential_fit() == Durations(times).exponential_fit()
    rate = Durations(times).fit_estimates()["rate"]
    assert 0.007 < rate.low < 0.01 < rate.high < 0.013


@pytest.mark.parametrize(
    ("arguments", "field"), [(([1, -1],), "times"), (([math.nan],), "times"), (([1, 2], [True]), "arrived")]
)
def test_bad_durations_are_refused(arguments, field):
    with pytest.raises(InputError, match=field):
        Durations(*arguments)


def test_plain_estimates():
    assert median([*range(1, 11), math.nan]) == Estimate(5.5, 2, 9)
    assert str(median([3, 4, 5])) == "4"
    assert f"{mean([1, 2, 3]):.2f}" == "2.00 (-0.48 to 4.48)"
    assert f"{share(5, 10):.0%}" == "50% (19% to 81%)"
    assert str(ratio(Estimate(10, 5, 20), Estimate(2, 2, 2))) == "5 (2.5 to 10)"
    assert str(ratio(Estimate(math.inf), Estimate(2, 1, 3))) == "–"


@pytest.mark.filterwarnings("ignore:The confidence interval is undefined")
@pytest.mark.parametrize("size", [6, 17, 400])
def test_intervals_and_curves_are_scipys(size):
    rng = np.random.default_rng(size)
    times, arrived = rng.integers(30, size=size), rng.random(size) < 0.7
    for ours, theirs in [
        (median(times), stats.quantile_test(times).confidence_interval()),
        (mean(times), stats.ttest_1samp(times, 0).confidence_interval()),
        *((share(count, size), stats.binomtest(count, size).proportion_ci()) for count in (0, 2, size)),
    ]:
        assert (ours.low, ours.high) == pytest.approx(tuple(theirs))
    curve, survival = (
        Durations(times, arrived).curve,
        stats.ecdf(stats.CensoredData.right_censored(times, ~arrived)).sf,
    )
    assert curve.waiting[1:] == pytest.approx(survival.probabilities)
    for ours, theirs in zip(
        (curve.low, curve.high), survival.confidence_interval(method="log-log"), strict=True
    ):
        known = ~np.isnan(theirs.probabilities)
        assert known.any()
        assert ours[1:][known] == pytest.approx(theirs.probabilities[known])
