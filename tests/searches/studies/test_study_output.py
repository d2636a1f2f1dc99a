import csv
import os

import pytest
from small_studies import StopStudy, stop_after_first_rows

import evowalk
from evowalk.core.errors import EvowalkError, InputError
from evowalk.optimizers.loop import Loop
from evowalk.searches.studies.table import StudyTable

# Each cell has a task of its own, and so a batch of its own.
SMALL = {"search": {"max_evaluations": 40}, "grid": {"task.neurons": [3, 4]}, "replicates": 2, "seed": 0}
TYPED = ["007", "1e5", "2024-01-02", "=SUM(A1,B1)", " NA ", "true", "1.50", "'quoted", "two\nlines", "-x", ""]


def study(path, **changes):
    return evowalk.study(SMALL, output=path, workers=1, **changes)


def cells(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def save(path, lines):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(lines)


def done_at_first(path, **changes):
    seen = []
    return study(path, progress=seen.append, **changes), seen[0].done


@pytest.fixture
def path(tmp_path):
    study(tmp_path / "t.csv")
    return tmp_path / "t.csv"


@pytest.mark.parametrize("position", [0, 3, 9, 99])
@pytest.mark.parametrize("rounded", [False, True])
def test_added_columns_stay_as_typed(path, position, rounded):
    headings = ["Sample ID", " note ", "note", "", "", "Seed", "Error", "task", "winner_name", "=A1", "row"]
    head, *lines = cells(path)
    if rounded:
        for line in lines:
            line[head.index("seed")] = f"{int(line[head.index('seed')]):.5E}"
    added = [headings, *(TYPED[shift:] + TYPED[:shift] for shift in range(len(lines)))]
    # Among our first columns, these could not be told from ours.
    if position < 9:
        headings[7], headings[-1] = "Task", "ROW"
    typed = [line[:position] + own + line[position:] for line, own in zip([head, *lines], added, strict=True)]
    save(path, typed)
    if not rounded:
        StudyTable.from_csv(path).to_csv(path)
        assert cells(path) == typed

    assert done_at_first(path, replicates=3)[1] == (0 if rounded else 4)
    start = min(position, len(head))
    grown = [line[start : start + len(headings)] for line in cells(path)]
    assert grown == [*added[:3], [""] * 11, *added[3:], [""] * 11]
    study(path.with_name("fresh.csv"), replicates=3)
    assert [line[:start] + line[start + 11 :] for line in cells(path)] == cells(path.with_name("fresh.csv"))


@pytest.mark.parametrize(
    ("damage", "kept_aside"),
    [
        (lambda text: text[:-80], True),
        (lambda text: text[:-300] + "\0" * 40 + text[-260:], True),
        (lambda text: "41".join(text.rsplit("40", 1)), True),
        (lambda text: ",41,".join(text.rsplit(",40,", 1)), False),
    ],
)
def test_a_damaged_row_is_run_again(path, damage, kept_aside, caplog):
    whole = path.read_text()
    path.write_text(damage(whole))
    assert done_at_first(path)[1] == 3
    assert path.read_text() == whole
    assert "Those searches run again" in caplog.text
    assert [copy.read_text() for copy in path.parent.glob("*.bak")] == [damage(whole)] * kept_aside


def test_a_drawn_seed_that_was_rounded_is_not_drawn_anew(tmp_path):
    path = tmp_path / "t.csv"
    seed = study(path, seed=None).rows[0]["study_seed"]
    path.write_text(path.read_text().replace(str(seed), f"{seed:.5E}"))
    with pytest.raises(InputError, match="a spreadsheet has rounded"):
        study(path, seed=None)


def test_an_overwritten_table_stays_until_the_new_one_is_whole(path):
    before = path.read_bytes()
    with pytest.raises(StopStudy):
        study(path, seed=1, overwrite=True, progress=stop_after_first_rows)
    assert path.read_bytes() == before
    table, done = done_at_first(path, seed=1)
    assert done == 2
    assert StudyTable.from_csv(path) == table == study(None, seed=1)


def test_a_table_is_not_given_up_for_nothing_but_errors(path, monkeypatch):
    before = path.read_bytes()
    monkeypatch.setattr(Loop, "tell_checked", lambda *arguments: 1 / 0)
    with pytest.raises(EvowalkError, match="every search failed"):
        study(path, seed=1, overwrite=True)
    assert path.read_bytes() == before


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    "name", ["s.toml", "target.csv", "link.csv", "notes.txt", "no/t.csv", "x" * 250 + ".csv"]
)
def test_inputs_and_other_files_are_refused_before_the_run(tmp_path, name, overwrite):
    (tmp_path / "s.toml").write_text('[search.task]\nkind = "oscillator"\ntarget = "target.csv"')
    (tmp_path / "target.csv").write_text("0.1\n0.9\n")
    (tmp_path / "notes.txt").write_text("notes")
    os.link(tmp_path / "target.csv", tmp_path / "link.csv")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(InputError, match="name another"):
        evowalk.study(tmp_path / "s.toml", output=tmp_path / name, overwrite=overwrite, progress=pytest.fail)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_an_overwritten_file_that_is_no_table_is_kept_aside(path):
    path.write_text("a,b\n1,2\n")
    assert study(path, overwrite=True) == StudyTable.from_csv(path)
    assert path.with_name("t.csv.1.bak").read_text() == "a,b\n1,2\n"


@pytest.mark.parametrize("stop", [KeyboardInterrupt, ZeroDivisionError])
def test_finished_rows_come_with_whatever_stops_a_study(stop):
    def stop_halfway(progress):
        if progress.done >= 2:
            raise stop

    with pytest.raises(stop) as stopped:
        study(None, progress=stop_halfway)
    whole = study(None)  # Its later rows may have measures that these lack.
    assert [dict.fromkeys(whole.columns) | row for row in stopped.value.result.rows] == whole.rows[:2]
