"""OpenSim, .trc and Vicon Nexus files, as their programs write them."""

import numpy as np
import pytest
from gaits import leg, stride

from evowalk import InputError, OscillatorSpec
from evowalk.envs.oscillator.file_formats import read_table

WALK = np.tile(stride(40).round(3), (4, 1))


@pytest.fixture
def read(tmp_path):
    def read(lines, **fields):
        (path := tmp_path / "trial.txt").write_text("\n".join(lines) + "\n")
        return OscillatorSpec(target={"path": path, **fields}).target

    return read


def joined(cells, mark=","):
    return mark.join("" if cell != cell else str(cell) for cell in cells)


@pytest.mark.parametrize(("gap", "pad"), [("\t", ""), ("\t   ", ""), ("  ", ""), ("\t", "\t\t\t")])
def test_opensim_labels_follow_endheader_whatever_stands_above(read, gap, pad):
    head = ["walk 1 2 3 4", "version=1", "nRows=160", "", "range 0.0 1.59", "0 1 2 3", "endheader"]
    labels = gap.join(["time", "/jointset/hip_r/value", "step_height", "index"])
    rows = [joined([row / 100, *values], gap) for row, values in enumerate(WALK)]
    target = read([line + pad for line in (*head, labels, *rows, "")])
    assert target.names == ["/jointset/hip_r/value", "step_height", "index"]
    assert np.array_equal(target.sample(160), WALK)


def test_opensim_time_need_not_be_first_and_outranks_a_steady_distance(read):
    times = np.cumsum(np.where(np.arange(900) % 150 < 100, 0.005, 0.01))
    rows = [joined([row / 7, leg(at)[0, 1], at[0]], "\t") for row, at in enumerate(times[:, None])]
    target = read(["endheader", "pelvis_tx\tknee\ttime", *rows], columns=["knee"])
    # Within the knee's greatest change in a sample. Taken as even, it would be out by over 20.
    assert target.sample(150) == pytest.approx(leg(target.phases(150) + times[0])[:, 1], abs=2)


def trc(markers, names):
    return [
        "PathFileType\t4\t(X/Y/Z)\twalk.trc",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\tOrigDataRate\tOrigDataStartFrame\tOrigNumFrames",
        f"60.00\t60.00\t{len(markers)}\t2\tmm\t60.00\t1\t{len(markers)}",
        f"Frame#\tTime\t{names}",
        "\t\tX1\tY1\tZ1\tX2\tY2\tZ2",
        "",
        *(joined([row + 1, f"{row / 60:.3f}", *values, ""], "\t") for row, values in enumerate(markers)),
    ]


@pytest.mark.parametrize("names", ["R.ASIS\t\t\tL Heel\t\t\t", "R.ASIS\tL Heel"])
def test_a_trc_marker_is_chosen_by_name_whole_or_by_axis(read, names):
    markers = np.hstack([2 * WALK, WALK])
    target = read(trc(markers, names), columns=["l heel"])
    assert target.names == ["L Heel X", "L Heel Y", "L Heel Z"]
    assert np.array_equal(target.sample(160), WALK)
    markers[:9, :3] = np.nan
    target = read(trc(markers, names), columns="L Heel.z, R.ASIS_Y")
    assert target.sample(160) == pytest.approx(WALK[:, [2, 1]] * [1, 2], abs=0.1)
    assert len(read(trc(markers, names)).names) == 6
    markers[:9, :3] = 0
    assert read(trc(markers, names), columns="R.ASIS").sample(160) == pytest.approx(2 * WALK, abs=0.2)


def test_a_single_stride_is_read_from_between_frames_in_which_its_marker_is_hidden(read, caplog):
    markers = np.pad(np.tile(WALK[:40], 2), [(12, 30), (0, 0)], constant_values=np.nan)
    assert np.array_equal(read(trc(markers, "A\tB"), columns="B").sample(160), WALK)
    assert "Incomplete rows at its ends" in caplog.text


def nexus(mark=","):
    force = np.tile(stride(120)[:, 1].round(3), 4)
    lines = [
        *["Events", "100", "Subject,Context,Name,Time (s),Description", "Ann,Left,Foot Strike,0.4,Lands", ""],
        *[
            "Devices",
            "300",
            ",,Plate 1 - Force,,Plate 2 - Force,",
            "Frame,Sub Frame,Fy,Fz,Fy,Fz",
            ",,N,N,N,N",
        ],
        *(joined([row // 3 + 11, row % 3, 0, value, 0, -value]) for row, value in enumerate(force)),
        *["", "Model Outputs", "100", ",,Ann:LKneeAngles,,,", "Frame,Sub Frame,X,Y,Z", ",,deg,deg,deg"],
        *(joined([row + 11, 0, *values]) for row, values in enumerate(WALK)),
        *["", "Trajectories", "100", ",,Ann:LHEE,,,Ann:LTOE,,,", "Frame,Sub Frame,X,Y,Z,X,Y,Z", ",,mm,mm,mm"],
        *(joined([row + 11, 0, *[np.nan] * 3, row**1.1, *values[1:]]) for row, values in enumerate(WALK[:9])),
        *(joined([row + 11, 0, *WALK[row], row**1.1, *WALK[row, 1:]]) for row in range(9, 160)),
    ]
    return [line.replace(",", mark).replace(".", "," if mark == ";" else ".") for line in lines]


@pytest.mark.parametrize("mark", ",;\t")
def test_nexus_columns_are_found_in_any_section(read, mark):
    knee = read(nexus(mark), columns=["LKneeAngles"])
    assert knee.names == ["Ann:LKneeAngles X", "Ann:LKneeAngles Y", "Ann:LKneeAngles Z"]
    assert np.array_equal(knee.sample(160), WALK)
    both = read(nexus(mark), columns=["Ann:LKneeAngles X", "LHEE Z"])
    assert both.sample(160) == pytest.approx(WALK[:, [0, 2]], abs=0.1)
    force = read(nexus(mark), columns=["Plate 2 - Force Fz"])
    assert np.array_equal(force.sample(120), -stride(120)[:, 1].round(3))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ([], "several sections; set 'columns'.*'Ann:LKneeAngles'"),
        ([2], "several sections"),
        (["Fz"], "2 columns are headed 'Fz'.*'Plate 1 - Force', 'Plate 2 - Force'"),
        (["LKnee"], "no column is headed 'LKnee'"),
        (["LHEE", "Plate 1 - Force"], "different rates"),
    ],
)
def test_an_unclear_choice_from_nexus_is_refused(read, columns, message):
    with pytest.raises(InputError, match=message):
        read(nexus(), columns=columns)


MARKERS = [f"M{number}" for number in range(5)]
HEADS = {
    "plain": [joined(["frame", "t", *(marker + axis for marker in MARKERS for axis in "xyz")])],
    "opensim": ["endheader", joined(["frame", "time", *(m + axis for m in MARKERS for axis in "xyz")])],
    "trc": ["PathFileType,4", joined(["Frame#", "Time", *(f"{marker},," for marker in MARKERS)])],
    "nexus": [joined([",", *(f"{marker},," for marker in MARKERS)]), "Frame,Sub Frame" + ",X,Y,Z" * 5],
}


@pytest.mark.parametrize("head", HEADS)
def test_a_file_past_the_limit_is_refused_before_it_is_parsed(read, head):
    rows = [f"{at},{at}" + f",{abs(at % 8 - 4)}" * 15 for at in range(133_334)]
    rows[1000] += ",parsing would end here" * (head != "trc")
    with pytest.raises(InputError, match="133,334 samples, and the limit is 133,333"):
        read([*HEADS[head], *rows, ",,,"])


@pytest.mark.parametrize("lines", [["0.5"] * 2_000_001, ["1,2," * 20_000], ["1 2 " * 20_000]])
def test_too_many_lines_or_columns_are_refused(read, lines):
    with pytest.raises(InputError, match="which is the limit"):
        read(lines)


def test_columns_that_are_no_joints_do_not_count_towards_the_limit(tmp_path):
    rows = [f"{at},{abs(at % 8 - 4)}" + ",1" * 20 for at in range(126_000)]
    (path := tmp_path / "long.csv").write_text("\n".join(["t,hip" + ",hip SD" * 20, *rows]))
    assert read_table(path, [], None).samples.shape == (126_000, 22)


@pytest.mark.parametrize("has_axes", [True, False])
@pytest.mark.parametrize(
    "names", ["A_x\tA_y\tA_z\tB_x\tB_y\tB_z", "A\tA\tA\tB\tB\tB", "\t\t\tB", "\tA\t\t\tB", "A\tB"]
)
def test_the_headings_of_a_trc_are_matched_with_its_columns(read, names, has_axes):
    lines = trc(np.hstack([2 * WALK, WALK]), names)
    lines = lines if has_axes else lines[:4] + lines[5:]
    assert np.array_equal(read(lines, columns="B").sample(160), WALK)
    assert np.array_equal(read(lines, columns="B_y").sample(160), WALK[:, 1])


def test_headings_that_do_not_fit_a_trc_are_refused(read):
    with pytest.raises(InputError, match="line 4: 4 names stand over 6 coordinates"):
        read(trc(np.hstack([WALK, WALK]), "A\tB\tC\tD"))
