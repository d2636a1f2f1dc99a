"""Targets: their short forms, their scaling, and CSV files as people save them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evowalk import InputError, OscillatorSpec


def samples(target, **options):
    spec = OscillatorSpec.parse({"target": target}, **options)
    return spec.target.sample(spec.length).tolist()


@pytest.fixture
def read(tmp_path):
    def read(text, column=None):
        (tmp_path / "t.csv").write_bytes(text.encode())
        target = {"kind": "csv", "path": "t.csv", "column": column}
        return OscillatorSpec.parse({"target": target}, folder=tmp_path).target.values

    return read


@pytest.mark.parametrize(
    "target",
    [{}, [0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 1, 1] * 2, np.arange(6) // 3, {"kind": "Square", "period": 6}],
)
def test_ways_to_give_the_papers_target(target):
    assert samples(target) == [0, 0, 0, 1, 1, 1] * 2


def test_waves_follow_their_settings():
    sine = {"kind": "sine", "period": 7.5, "low": -2, "high": 4, "phase": 0.25}
    assert samples(sine) == pytest.approx(1 + 3 * np.cos(2 * np.pi * np.arange(15) / 7.5))
    assert samples({"kind": "square", "period": 10, "duty": 0.7}) == ([0] * 3 + [1] * 7) * 2
    assert len(samples("sine")) == 24


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.floats(-1e100, 1e100), min_size=1, max_size=20))
def test_any_sequence_is_scaled_into_reach_and_back(values):
    target = OscillatorSpec(target=values, rhythm=False).target
    scaled, (offset, span) = target.scaled(len(values)), target.units()
    assert ((scaled >= 0) & (scaled <= 1)).all()
    assert offset + span * scaled == pytest.approx(values, abs=1e-12 * max(map(abs, values)))
    if min(values) >= 0 and max(values) <= 1:
        assert scaled.tolist() == values


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"target": []}, "target.values"),
        ({"target": [0, float("nan")]}, "finite"),
        ({"target": "sin"}, "'sine'"),
        ({"target": {"kind": "sine", "low": 2}}, "target.high"),
        ({"target": {"kind": "sine", "duty": 0.3}}, "target.duty"),
        ({"target": {"period": 8}}, "target.period"),
        ({"target": {"kind": "csv"}}, "target.path"),
        ({"target": {"path": "a.csv", "col": 1}}, "target.col"),
        ({"target": "absent.csv"}, "cannot read"),
        ({"neurons": 200, "steps": 1000}, "at most 248 steps"),
        ({"neurons": 100, "gradient_method": "rtrl"}, "use 'bptt'"),
    ],
)
def test_bad_settings_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        OscillatorSpec.parse(fields)


def test_a_file_leaves_only_its_numbers_and_is_not_read_for_others(tmp_path):
    path = tmp_path / "wave.csv"
    path.write_text("1\n5\n")
    assert OscillatorSpec(target=path) == OscillatorSpec(target=str(path)) == OscillatorSpec(target=[1, 5])
    with pytest.raises(InputError, match="no file is read here"):
        samples(str(path), folder=None)


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("0.5\n-2\n1e1", None),
        ("\ufeffangle\r\n0.5\r\n−2\r\n+10\r\n", None),
        ("\n\nangle\n\n0.5\n# noted\n-2\n10\n\n\n", None),
        ("angle\r\r\n0.5\r\r\n-2\r\r\n10\r\r\n", None),
        ("0.5\n\n-2\n\n10", None),
        ('"",""\n"t","y"\n"1","0.5"\n\n"2","-2"\n"3","10"\n', "y"),
        ("angle\r0.5\r-2\r10\r", None),
        ("angle\n0.5\n-2\n10\n", "angle"),
        ("# exported\nday,angle\nMon, 0.5\nTue, -2\n,\nWed, 10,\n", None),
        ("Trial 4, 2026\n\nt, Knee  Angle \n1,0.5\n2,-2\n3,10\n", "knee angle"),
        ("sep=;\nt;angle\n1;0,5\n2;-2\n3;10,0\n", "angle"),
        ('t,angle\n1,"0,5"\n2,"-2"\n3,"10"\n', 1),
        ("1\t.5\n2\t-2\n3\t10\n", "1"),
        (",angle\n0,0.5\n1,-2\n2,10\n", 1),
        ("t,2nd\n0,0.5\n1,-2\n2,10\n", "2nd"),
    ],
)
def test_files_as_people_save_them(read, text, column):
    assert read(text, column) == (0.5, -2, 10)


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("", None, "no numbers"),
        ("t,y\n1,2\n3,4\n", None, "set 'columns'.*0 't', 1 'y'"),
        ("t,y\n1,2\n3,4\n", "z", "0 columns are headed 'z'"),
        ("y,Y\n1,2\n3,4\n", "y", "2 columns are headed"),
        ("t,y\n1,2\n3,4\n", 2, "0 columns are headed 2"),
        ("t,y\n1,2\n2,\n3,4\n", "y", "line 3: column 1 holds nothing"),
        ("y\n1\nnan\n3\n", None, "line 3: column 0 holds nothing"),
        ("y\nNA\n2\n3\n", None, "line 2: column 0 holds nothing"),
        ("0.5x\n2\n3\n", None, "line 1.*'0.5x'"),
        ("0,5\n1,5\n", None, "decimal commas"),
        ("y\n0,5\n1,5\n", "y", "decimal commas"),
        ("t;y\n1;1,234\n2;5\n", "y", "decimals or thousands"),
        ("t,y\n1,2\n2,3\nTotal,5\n", "y", "line 4.*summary"),
        (",0\n0,0.5\n1,0.7\n", 1, "line 1.*headings"),
        ("knee\n0.1\n\n0.9\n0.2\n", None, "line 3: column 0 holds nothing"),
        ("knee\n0.1\n\n0.9\n", "knee", "line 3: column 0 holds nothing"),
        ("0.1\n \n0.9\n", 0, "line 2: column 0 holds nothing"),
        ("0.1,\n,\n0.9,\n0.2,\n", None, "line 2: column 0 holds nothing"),
        ("0.1\n\n0.2\n\n\n\n0.9\n", None, "line 5: column 0 holds nothing"),
        ('knee\n""\n0.1\n0.9\n', None, "line 2: column 0 holds nothing"),
        ('knee\n0.1\n0.9\n""\n', None, "line 4: column 0 holds nothing"),
        ("0,1\n0.0,31.5\n0.1,44.25\n", 1, "line 1.*pandas"),
        ("Trial A\n0,1,2\n5,6,7\n8,9,10\n", 2, "line 2.*pandas"),
        ("0\n31.5\n44.0\n", None, "line 1.*pandas"),
    ],
)
def test_unclear_files_are_refused_with_the_cause(read, text, column, message):
    with pytest.raises(InputError, match=message):
        read(text, column)


@pytest.mark.parametrize("text", ["0\n0.5\n1\n", "y\n0\n0.5\n1.0\n", "0.0\n0.5\n1.0\n"])
def test_a_first_zero_is_a_value_where_pandas_would_not_have_written_it(read, text):
    assert read(text) == (0, 0.5, 1)
