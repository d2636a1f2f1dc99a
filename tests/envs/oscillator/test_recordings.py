"""Finding the cycle in gait tables and recordings."""

import json
import logging

import numpy as np
import pandas as pd
import pytest
from gaits import leg, stride, uneven_phases

from evowalk import InputError, OscillatorSpec, SearchSpec, StudySpec


def target_of(given, **fields):
    return OscillatorSpec(target=given, **fields).target


def two_humps(phase):
    return (0.3 * np.sin(2 * np.pi * phase) + np.sin(4 * np.pi * phase + 1))[:, None]


@pytest.mark.parametrize("shape", [leg, lambda phase: leg(phase)[:, 1:2], two_humps])
@pytest.mark.parametrize(
    ("samples", "is_closed"), [(12, False), (50, True), (100, True), (101, False), (64, True)]
)
def test_one_cycle_is_kept_as_it_is_without_a_row_that_repeats_the_first(shape, samples, is_closed):
    table = shape(np.arange(samples + is_closed) / samples)
    target = target_of(table)
    assert (target.period, target.recorded_cycles) == (samples, 1)
    assert np.array_equal(target.sample(2 * samples).reshape(2, samples, -1)[1], table[:samples])


@pytest.mark.parametrize("shape", [leg, lambda phase: leg(phase)[:, 2:], two_humps])
@pytest.mark.parametrize("seed", range(6))
def test_a_noisy_drifting_recording_with_gaps_gives_its_period_and_mean_cycle(shape, seed):
    rng = np.random.default_rng(seed)
    phase = uneven_phases(rng, rng.uniform(25, 300), rng.integers(15, 40), 0.04)
    period, swing = (len(phase) - 1) / phase[-1], np.ptp(shape(phase), axis=0)
    drift = 0.03 * (phase - phase.mean())[:, None]
    samples = shape(phase) + swing * (drift + 0.03 * rng.normal(size=(len(phase), len(swing))))
    for start in rng.integers(len(phase), size=3):
        samples[start : start + int(period / 2), -1] = np.nan
    samples[rng.integers(len(phase)), 0] = 1e4
    target = target_of(samples)
    assert target.period == pytest.approx(period, rel=0.01)
    assert 0.015 < target.recorded_period_sd / period < 0.06
    found, phases = target.sample(int(period)).reshape(int(period), -1), target.phases(int(period))
    errors = [
        np.abs((found - shape(phases + shift)) / swing).mean() for shift in np.linspace(-0.03, 0.03, 13)
    ]
    assert min(errors) < 0.02


def made_up_gait(rng, cycles):
    """Return samples with harmonics, noise, ripple, drift and jitter, and their true shape and phase."""
    joints, period = rng.integers(1, 4), rng.integers(40, 200)
    sizes = rng.uniform(0.1, 1, (4, joints)) / np.arange(1, 5)[:, None] ** 1.5
    sizes[0], shifts = rng.uniform(0.6, 1, joints), rng.uniform(0, 2 * np.pi, (4, joints))

    def shape(phase):
        return sum(sizes[at] * np.sin(2 * np.pi * (at + 1) * phase[:, None] + shifts[at]) for at in range(4))

    is_one = cycles == 1
    phase = np.arange(period) / period if is_one else uneven_phases(rng, period, cycles, rng.uniform(0, 0.03))
    noise, ripple, drift = rng.uniform(0, 0.05, 3) * rng.integers(2, size=3)
    faults = ripple * np.sin(np.arange(len(phase)) * rng.uniform(0.5, 2)) + drift * (phase - phase.mean())
    return shape(phase) + faults[:, None] + noise * rng.normal(size=(len(phase), joints)), shape, phase


@pytest.mark.parametrize("cycles", [1, 2, 3, 5, 12, 40])
def test_any_made_up_gait_gives_its_period_and_shape(cycles):
    for seed in range(15):
        samples, shape, phase = made_up_gait(np.random.default_rng([cycles, seed]), cycles)
        target = target_of(samples)
        assert target.period == pytest.approx((len(phase) - 1) / phase[-1], rel=0.04), seed
        steps = int(target.period)
        found, phases = target.sample(steps).reshape(steps, -1), target.phases(steps)
        errors = [abs(found - shape(phases + shift)).mean() for shift in np.linspace(-0.05, 0.05, 21)]
        assert min(errors) < 0.07, seed


@pytest.mark.parametrize("joints", [[0], [1], [2], [0, 1, 2]])
@pytest.mark.parametrize("share", [0.98, 1.0, 1.03])
def test_a_single_stride_with_a_solvers_ripple_is_that_stride(joints, share):
    samples = leg(np.arange(1200) / 1200 * share)[:, joints] + 0.5 * np.sin(np.arange(1200) / 3.2)[:, None]
    target = target_of(samples)
    assert np.array_equal(target.sample(1199).reshape(1199, -1), samples[:1199])


@pytest.mark.parametrize("rows", [51, 100, 101])
def test_no_count_of_rows_makes_a_recording_one_cycle(rows):
    assert target_of(leg(np.arange(rows) * 2.5 / (rows - 1))).period == pytest.approx(
        (rows - 1) / 2.5, abs=0.1
    )


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (stride(200)[:130], "its ends do not meet"),
        (np.column_stack([np.arange(900), np.random.default_rng(0).normal(size=900)]), "it swings often"),
        (
            np.column_stack([stride(600)[:, 1], *[np.sin(np.arange(600) * np.pi / 10)] * 2]),
            "all but joint 1 repeat",
        ),
    ],
)
def test_where_the_period_cannot_be_known_it_is_asked(samples, cause):
    with pytest.raises(InputError, match=rf"target\.period: .*{cause}.* {len(samples)} if"):
        target_of(samples)
    assert target_of({"values": samples, "period": len(samples)}).period == len(samples)


def test_standing_still_is_left_out_and_a_joint_that_does_not_move_stays_so():
    rng = np.random.default_rng(0)
    phase = np.pad(np.arange(1500) / 73.4, 600, mode="edge")
    samples = np.column_stack([leg(phase), np.full(len(phase), 9.0)]) + rng.normal(0, 0.3, (len(phase), 4))
    target = target_of(samples)
    assert target.period == pytest.approx(73.4, abs=0.2)
    assert np.ptp(target.sample(73), axis=0) == pytest.approx([*np.ptp(stride(73), axis=0), 0], abs=0.6)


@pytest.mark.parametrize("cycles", [1.15, 1.3, 1.5, 2.0])
@pytest.mark.parametrize("start", [0.0, 0.2, 0.45, 0.7])
def test_a_little_more_than_one_stride_gives_its_period(cycles, start):
    samples = leg(start + np.arange(120 * cycles) / 120.4)
    samples += np.random.default_rng(0).normal(0, 0.1, samples.shape)
    assert target_of(samples).period == pytest.approx(120.4, abs=1)


def test_a_walk_that_a_knock_dwarfs_needs_its_period_stated():
    rng = np.random.default_rng(0)
    handled = np.concatenate([np.full(500, -600.0), 40 * rng.normal(size=500).cumsum()])
    samples = np.concatenate([handled, leg(uneven_phases(rng, 60, 50, 0.04))[:, 1]])
    with pytest.raises(InputError, match=r"target\.period"):
        target_of(samples)
    target = target_of({"values": samples, "period": 60})
    assert np.ptp(target.sample(60)) == pytest.approx(np.ptp(stride(60)[:, 1]), abs=2)


def test_bouts_of_walking_are_found_between_the_handling_of_a_sensor(caplog):
    rng = np.random.default_rng(0)
    bouts = [leg(uneven_phases(rng, 60, 20, 0.04))[:, 1] for _ in range(3)]
    handled = rng.normal(20, 80, (3, 600))
    target = target_of(np.hstack([part for pair in zip(handled, bouts, strict=True) for part in pair]))
    assert target.period == pytest.approx(60, abs=1)
    assert np.ptp(target.sample(60)) == pytest.approx(np.ptp(stride(60)[:, 1]), abs=3)
    assert "explains only" in caplog.text


@pytest.mark.parametrize("seed", range(10))
def test_a_short_jagged_pattern_is_followed_as_it_is_typed(seed):
    pattern = np.random.default_rng(seed).permutation([0, 0, 0, 1] * 4).tolist()
    assert OscillatorSpec(target=pattern) == OscillatorSpec(target=pattern, rhythm=False)


def test_whole_degrees_that_are_equal_by_chance_are_both_kept():
    hip = [40, 38, 34, 28, 22, 15, 9, 3, -2, -5, -4, 2, 12, 24, 34, 41, 44, 44, 42, 40]
    assert target_of(hip).period == 20


@pytest.mark.parametrize(
    ("head", "row", "names"),
    [
        (
            "name walk\ndatarows 90\nrange 0 1\nendheader\nframe\thip\tknee",
            "{:6} {:9.4f} {:9.4f}",
            "hip knee",
        ),
        ("Time (s) Hip Knee", "{:e} {:.4f} {:.4f}", "joint 1 joint 2"),
        ("Model Outputs\n100\n,Left,\nFrame,X,Y\n,deg,deg", "{},{:.4f},{:.4f}", "X Y"),
        ("Device,1.1\nSerial,046164\nUnits,g\n\n", "12:{},{:.4f},{:.4f}", "joint 1 joint 2"),
        ("t;Hip at 1.2 m/s;Knee", "{};{:.4f};{:.4f}", "Hip at 1.2 m/s Knee"),
    ],
)
def test_the_files_of_laboratories_and_sensors_are_read(tmp_path, head, row, names):
    table = np.tile(stride(30)[:, :2].round(4), (3, 1))
    lines = [head, *(row.format(number, *values) for number, values in enumerate(table, 1))]
    (path := tmp_path / "walk.txt").write_text("\n".join(lines))
    assert np.array_equal(target_of(path).sample(90), table)
    assert " ".join(target_of(path).names) == names


def test_uneven_times_are_interpolated_unless_no_rhythm_is_sought(tmp_path):
    percents = np.array([0, 2, 10, 30, 50, 60, 72, 86, 100])
    knee = leg(percents / 100)[:, 1].round(2)
    pd.DataFrame({"% cycle": percents, "knee": knee}).to_csv(path := tmp_path / "events.csv", index=False)
    assert target_of(path).sample(50)[percents[:-1] // 2] == pytest.approx(knee[:-1])
    assert target_of(path, rhythm=False).values == tuple(knee)


def test_each_joint_counts_alike_in_any_units_unless_it_only_jitters():
    jitter = np.random.default_rng(0).normal(5, 0.01, 100)
    scaled = target_of(np.column_stack([stride(100) * [1, np.pi / 180, 1e4], jitter])).scaled(100)
    assert np.ptp(scaled, axis=0) == pytest.approx([0.8, 0.8, 0.8, 0.04])


def test_a_period_can_be_stated():
    recording = leg(np.arange(900) / 37.3)
    assert target_of({"values": recording, "period": 37}).period == 37
    assert target_of({"values": recording[:50], "period": 37.3}).sample(99) == pytest.approx(
        recording[:99], abs=1
    )
    assert target_of({"values": stride(50), "period": 400}).sample(400) == pytest.approx(stride(400), abs=0.2)
    assert target_of({"kind": "cycle", "values": recording}).period == 900
    with pytest.raises(InputError, match=r"target\.period: .*37\.3"):
        target_of({"values": recording, "period": 30})


def test_tables_in_memory_take_any_form():
    table, named = stride(40), dict(zip("abc", stride(40).T, strict=True))
    assert (
        target_of(table)
        == target_of(table.T.tolist())
        == target_of(np.tile(table, (3, 1))).replace(recorded_cycles=1)
    )
    assert target_of({"joints": named}) == target_of(pd.DataFrame({"time": np.arange(40) / 50} | named))


@pytest.mark.parametrize("units", ["", "%,deg,deg,deg\n", "(pc),(N),(N),(kg)\n"])
def test_a_gait_table_is_read_without_its_percent_and_spread_columns(tmp_path, units, caplog):
    table = leg(np.arange(21) / 20)[:, :2] + np.linspace(0, 1, 21)[:, None]  # It does not quite close.
    rows = (f"{5 * row},{hip},{row % 3},{knee}\n" for row, (hip, knee) in enumerate(table))
    (path := tmp_path / "gait.csv").write_text(f"% gait cycle,hip,hip SD,knee\n{units}{''.join(rows)}")
    with caplog.at_level(logging.INFO, "evowalk"):
        assert np.array_equal(target_of(path).sample(21), table[[*range(20), 0]])
    assert caplog.messages == [
        "The target is one cycle of 20 steps, from 21 samples of hip, knee, timed by '% gait cycle'. "
        "Left out as counts or deviations: 'hip SD'. Set 'columns' to choose."
    ]
    assert target_of({"kind": str(path), "columns": "knee, 1"}).names == ["knee", "hip"]


def test_empty_cells_and_skipped_rows_are_gaps_that_only_other_cycles_can_fill(tmp_path):
    frame = pd.DataFrame({"t": np.arange(600) / 100, "knee": leg(np.arange(600) / 50)[:, 1]})
    frame.loc[10, "knee"] = np.nan
    frame.drop(range(200, 212)).to_csv(path := tmp_path / "knee.csv", index=False)
    assert target_of(path).period == pytest.approx(50, abs=0.05)
    frame[:50].to_csv(path, index=False)
    with pytest.raises(InputError, match="line 12: column 1 holds nothing"):
        target_of(path)


def test_what_never_repeats_is_one_cycle_and_says_so(caplog):
    assert target_of(np.arange(200.0) ** 2).period == 200
    assert "its ends do not meet" in caplog.text


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"target": stride(20), "rhythm": False}, "^rhythm: several joints"),
        ({"target": np.ones((40, 17))}, "limit is 16"),
        ({"target": {"joints": {"a": [1, 2], "b": [1]}}}, r"^target\.joints"),
        ({"target": {"joints": 5}}, r"^target\.joints"),
        ({"target": {"kind": "cycle"}}, r"^target\.joints"),
        ({"target": {"values": stride(20), "period": "long"}}, r"^target\.period"),
        ({"target": {"values": stride(20), "period": 1.1}}, "samples, not seconds"),
        ({"target": [np.nan] * 40}, "sample 1 is missing"),
        ({"target": [np.inf] * 40}, "finite"),
    ],
)
def test_bad_targets_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        OscillatorSpec(**fields)


@pytest.mark.parametrize(
    ("target", "steps"), [({"kind": "sine", "period": 100}, 200), ({"values": [*range(30)]}, 30)]
)
def test_what_the_release_stored_is_no_rhythm(target, steps):
    stored = SearchSpec.from_stored({"task": {"kind": "oscillator", "target": target}}).task
    assert (stored.is_rhythm, stored.length) == (False, steps)
    assert stored == OscillatorSpec(target=target, rhythm=False) != OscillatorSpec(target=target)
    assert SearchSpec.from_stored({"task": "oscillator"}).task == OscillatorSpec()


def test_a_study_stores_the_rhythms_that_it_was_given():
    targets = [
        stride(30),
        {"kind": "cycle", "values": stride(30), "period": 12},
        {"kind": "sine", "period": 40},
    ]
    for path, values, meant in (
        ("task.target", targets, targets),
        ("task.target.period", [8, 40], [{"kind": "sine", "period": 8}, targets[2]]),
    ):
        study = StudySpec(search={"task": {"kind": "oscillator", "target": "sine"}}, grid={path: values})
        tasks = [SearchSpec.from_stored(json.loads(cell.text)).task for cell in study.cells]
        assert tasks == [OscillatorSpec(target=target) for target in meant]


def test_a_released_policy_search_keeps_its_episode_and_a_new_row_keeps_its_own():
    keywords = {"target": {"kind": "sine", "period": 50}}
    task = {"kind": "gym", "env_id": "OscillationTarget-v0", "env_kwargs": keywords}
    rows = [
        json.loads(StudySpec(search={"task": task | {"guided": each}}).cells[0].text)
        for each in (True, False)
    ]
    stored = [SearchSpec.from_stored(data).task for data in ({"task": task}, *rows)]
    assert [each.make_env().unwrapped.limit for each in stored] == [100, 600, 600]


def standing_around(samples, rows, rng):
    padded = np.pad(samples, [(rows, rows), (0, 0)])
    return padded + rng.normal(0, 0.3, padded.shape)


@pytest.mark.parametrize("joints", [[0], [1], [0, 1, 2]])
@pytest.mark.parametrize("strides", [2, 3, 5])
@pytest.mark.parametrize("rows", [120, 900])
def test_a_few_strides_are_found_between_standing(joints, strides, rows):
    walk = np.tile(stride(90)[:, joints], (strides, 1))
    samples = standing_around(walk, rows, np.random.default_rng(0))
    for target in (target_of(samples), target_of({"values": samples, "period": 90})):
        assert target.period == pytest.approx(90, abs=1)
        assert target.sample(rows + 90)[rows:].reshape(90, -1) == pytest.approx(walk[:90], abs=3)


def test_one_stance_and_its_swing_are_one_cycle():
    turn = np.linspace(0, np.pi, 62)
    force = np.append(np.sin(turn) + 0.3 * np.sin(3 * turn), np.zeros(38))
    assert target_of(force).period == pytest.approx(100, abs=1)


def test_strides_are_not_kept_whole_beside_another_movement():
    samples = np.concatenate([np.tile(stride(60)[:, 1], 4), 6 + 90 * np.sin(np.linspace(0, np.pi, 500))])
    with pytest.raises(InputError, match=r"target\.period: parts of it repeat every (59|60|61)\b"):
        target_of(samples)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("period", "hum", "noise"), [(1000, 15, 0), (450, 12, 1), (100, 0, 20)])
def test_hum_and_noise_change_neither_the_period_nor_the_shape(period, hum, noise, seed):
    rng = np.random.default_rng(seed)
    phase = uneven_phases(rng, period, 12 if hum else 60, 0.02)
    faults = hum * np.sin(np.arange(len(phase)) * 2 * np.pi * 46 / period) + rng.normal(0, noise, len(phase))
    target = target_of(leg(phase)[:, 1] + faults)
    assert target.period == pytest.approx(len(phase) / phase[-1], rel=0.02)
    assert np.ptp(target.sample(period)) == pytest.approx(np.ptp(stride(period)[:, 1]), abs=6)


def test_a_flattened_joint_is_named_and_a_frozen_one_is_taken_from_the_other_cycles(caplog):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(leg(np.arange(1400) / 70.3), columns=["hip", "knee", "ankle"])
    table.loc[600:, "knee"] = 0
    target = target_of(table.assign(emg=rng.normal(size=1400) * table["hip"]))
    assert target.sample(70)[:, :3] == pytest.approx(leg(np.arange(70) / 70.3), abs=1)
    assert "movement of emg does not repeat" in caplog.text


@pytest.mark.parametrize("number", [-9999, 999, 1e20])
def test_masked_cells_and_a_far_number_that_recurs_are_gaps(number):
    samples = leg(np.arange(700) / 70.3)
    samples[200:240] = samples[500:520, 1] = np.nan
    expected, filled = target_of(samples), np.nan_to_num(samples, nan=number)
    masked = np.ma.array(np.nan_to_num(samples), mask=np.isnan(samples))
    assert target_of(filled) == target_of(masked) == target_of(list(masked.T)) == expected
    with pytest.raises(InputError, match="sample 21: column 0 jumps to"):
        target_of(filled[180:250])
    assert np.array_equal(target_of({"kind": "cycle", "values": filled}).sample(700), filled)


def test_a_level_of_a_pulse_is_no_gap():
    pulses = np.where(np.arange(500) % 50 < 20, np.random.default_rng(0).normal(100, 1, 500), 0)
    assert np.ptp(target_of(pulses).sample(50)) == pytest.approx(100, abs=10)


def test_a_dict_of_columns_is_a_table():
    columns = {"time": np.arange(200) / 50, "hip": np.tile(stride(50)[:, 0], 4).tolist()}
    assert target_of(columns) == target_of({"values": columns}) == target_of(pd.DataFrame(columns))


def test_a_gap_that_stays_names_its_joint_and_rows_of_joints_are_told_to_be_transposed():
    table = pd.DataFrame(stride(50), columns=["hip", "knee", "ankle"])
    with pytest.raises(InputError, match="transpose"):
        target_of(table.T)
    table.loc[30, "knee"] = np.nan
    with pytest.raises(InputError, match=r"sample 31 is missing in 'knee'(?!.*delete)"):
        target_of(table)
