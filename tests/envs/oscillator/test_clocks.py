"""Telling clocks from joints, and what uneven times do to a recording."""

import numpy as np
import pandas as pd
import pytest
from gaits import leg

from evowalk import InputError, OscillatorSpec

EVEN = np.arange(800) / 100
# As from a solver that takes shorter steps in the first half of each cycle.
UNEVEN = np.concatenate([at + np.r_[np.arange(0, 0.5, 0.004), np.arange(0.5, 1, 0.01)] for at in range(8)])
JITTERED = np.append(0, np.random.default_rng(0).uniform(0.003, 0.017, 799).cumsum())


def knee(times):
    return leg(times)[:, 1]


def target_of(values, **fields):
    return OscillatorSpec(target={"values": values, **fields}).target


def assert_is_knee(target, name="knee"):
    steps = int(target.period)
    assert target.names == [name]
    # The start of a cycle is found only to within a sample.
    shifts = np.linspace(-1, 1, 21) / steps
    assert min(abs(target.sample(steps) - knee(target.phases(steps) + shift)).max() for shift in shifts) < 0.6


def dated(times):
    return pd.Timestamp("2026-03-01 23:59:57") + pd.to_timedelta(times, "s")


PLACES = {
    "first": lambda t: pd.DataFrame({"a": t, "knee": knee(t)}),
    "last": lambda t: pd.DataFrame({"knee": knee(t), "z": 1e9 + 1000 * t}),
    "after a frame": lambda t: pd.DataFrame({"frame": range(len(t)), "knee": knee(t), "s": t, "ms": 1e3 * t}),
    "index": lambda t: pd.DataFrame({"knee": knee(t)}, index=t),
    "series": lambda t: pd.Series(knee(t), t, name="knee"),
    "dates": lambda t: pd.Series(knee(t), dated(t), name="knee"),
    "durations": lambda t: pd.Series(knee(t), pd.to_timedelta(t, "s"), name="knee"),
    "beside text": lambda t: pd.DataFrame({"who": "Ann", "knee": knee(t), "when": dated(t)}),
}


@pytest.mark.parametrize("times", [EVEN, UNEVEN, JITTERED], ids=["even", "uneven", "jittered"])
@pytest.mark.parametrize("place", PLACES)
def test_a_clock_is_found_wherever_it_stands(place, times, tmp_path):
    PLACES[place](times).to_csv(path := tmp_path / "knee.csv")
    assert_is_knee(target_of(PLACES[place](times)))
    assert_is_knee(OscillatorSpec(target=path).target)
    assert_is_knee(OscillatorSpec(target={"path": path, "columns": ["knee"]}).target)


def test_series_that_are_given_as_joints_keep_their_index():
    assert_is_knee(OscillatorSpec(target={"joints": {"knee": pd.Series(knee(UNEVEN), UNEVEN)}}).target)


@pytest.mark.parametrize("name", ["index", "time", "step_height", "frame", "phase", "% load"])
def test_no_name_makes_a_joint_a_clock(name):
    assert_is_knee(target_of(pd.DataFrame({"hip": EVEN, name: knee(EVEN)})), name)


@pytest.mark.parametrize(
    "times",
    [
        np.sort([*UNEVEN, *UNEVEN[[0, 300, 301, -1]]]),
        np.repeat(UNEVEN, 2),
        np.delete(EVEN, [50, 333, *range(400, 470)]),
        np.append(EVEN[:400], EVEN[400:] + 86_400.3),
    ],
    ids=["repeats", "every row twice", "skips", "a day's pause"],
)
def test_repeats_and_skips_do_not_bend_the_cycle(times):
    assert_is_knee(target_of(PLACES["first"](times)))


@pytest.mark.parametrize(("rate", "digits"), [(60, 3), (60, 2), (120, 2), (240, 2), (100, 0)])
def test_rounded_times_are_even(rate, digits):
    times = np.arange(8 * rate) / rate
    target = target_of(pd.DataFrame({"t": times.round(digits), "knee": knee(times).round(6)}))
    assert np.array_equal(target.sample(rate), knee(times[:rate]).round(6))


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (np.tile(EVEN[:400], 2), "'a' goes back at sample 401"),
        (EVEN[[*range(99), 100, 99, *range(101, 800)]], "goes back at sample 101"),
        (EVEN[::-1], "goes back at sample 2"),
    ],
)
def test_time_that_goes_back_is_refused_unless_it_is_set_aside(times, message):
    frame = pd.DataFrame({"a": times, "knee": knee(EVEN)})
    with pytest.raises(InputError, match=f"{message}.*'time'"):
        target_of(frame)
    assert_is_knee(target_of(frame, time=False))


def test_two_legs_in_one_column_are_refused():
    frame = pd.DataFrame({"t": np.repeat(EVEN, 2), "knee": knee(np.add.outer(EVEN, [0, 0.5]).ravel())})
    with pytest.raises(InputError, match="'t' repeats at sample 2"):
        target_of(frame)


def test_counts_and_distances_are_left_out_with_a_warning_unless_named(caplog):
    distance = 1.3 * EVEN + 0.02 * np.sin(4 * np.pi * EVEN)
    columns = {"x": distance, "stride": EVEN // 1, "pc": np.arange(800) % 100, "t": EVEN, "knee": knee(EVEN)}
    assert_is_knee(target_of(frame := pd.DataFrame(columns)))
    assert "timed by 't'. Left out as counts or deviations: 'x', 'stride', 'pc'" in caplog.text
    assert_is_knee(target_of(frame[["pc", "knee"]]))
    named = target_of(frame, columns=["x", "knee"])
    assert (named.names, named.period) == (["x", "knee"], pytest.approx(100, abs=0.1))
    assert "left out as drift" in caplog.text


def test_what_may_be_time_or_distance_is_asked():
    rising = EVEN + 0.05 * np.sin(2 * np.pi * EVEN)
    frame = pd.DataFrame({"frame": range(800), "u": rising, "knee": knee(rising)})
    with pytest.raises(InputError, match=r"target\.time: 'u' and 'frame' both rise"):
        target_of(frame)
    assert_is_knee(target_of(frame, time="u"))
    assert_is_knee(target_of(frame.assign(knee=knee(EVEN)), time="frame"))


def test_a_faulty_cell_in_a_dataframe_is_refused():
    with pytest.raises(InputError, match="'knee' holds something other than numbers"):
        target_of(pd.DataFrame({"hip": knee(EVEN), "knee": [*knee(EVEN[1:]), "12,5"]}))


@pytest.mark.parametrize("pace", [knee(EVEN) ** 3, 5 + np.sin(4 * np.pi * EVEN)], ids=["heel", "pelvis"])
def test_a_lone_distance_is_not_taken_for_time(pace):
    frame = pd.DataFrame({"x": pace.cumsum(), "knee": knee(EVEN)})
    with pytest.raises(InputError, match=r"target\.time: 'x' may be an uneven time, or a distance"):
        target_of(frame)
    assert_is_knee(target_of(frame, time=False))


def test_a_smoothly_uneven_column_is_time_if_it_is_headed_so():
    times = EVEN + 0.05 * np.sin(2 * np.pi * EVEN)
    assert_is_knee(target_of(pd.DataFrame({"Time (s)": times, "knee": knee(times)})))


@pytest.mark.parametrize("factor", [2, 10])
def test_clocks_with_different_rates_are_asked_about(factor):
    frame = pd.DataFrame(
        {"X[s]": EVEN, "knee": knee(EVEN), "X[s].1": factor * EVEN, "b": knee(factor * EVEN)}
    )
    with pytest.raises(InputError, match=r"target\.time: .*different rates"):
        target_of(frame)
    assert_is_knee(target_of(frame, time=0, columns=["knee"]))
