import json
from collections import Counter
from importlib.resources import files

from commands import run_command

import evowalk
from evowalk.analysis.papers.cea import FIGURES


def test_a_reproduction_goes_on_from_its_tables_and_keeps_what_is_there(tmp_path, capsys):
    arguments = ("reproduce", "cea", "--out", tmp_path, "--workers", 1, "--format", "svg")
    copy, table = tmp_path / "cea-set-6.toml", tmp_path / "cea-set-6.csv"
    copy.write_text("# my changes")
    started = evowalk.study(
        files("evowalk.analysis.papers") / "cea-set-6.toml", replicates=1, workers=1, output=table
    )

    assert run_command(*arguments, "--replicates", 2, "--json") == 0
    printed = capsys.readouterr()
    assert "set-6  9 of 18 searches" in printed.err
    assert copy.read_text() == "# my changes"
    assert {path.stem for path in tmp_path.glob("*.svg")} == set(FIGURES)
    data = json.loads(printed.out)
    comparisons = {each["quantity"]: each for each in data["comparisons"]}
    assert len(comparisons) == 54 * 5 + 24 * 4 + 8 + 1
    cell = comparisons["Evaluations (FC): set 6, gradient steps 5, steps 50"]
    assert cell["paper"] == "2,038"
    assert 1800 < cell["value"] < 2300

    assert data["verdicts"]["agrees"] == data["verdicts"]["close"] == 0
    uncounted = Counter(
        name.split(":")[0] for name, each in comparisons.items() if each["verdict"] == "uncounted"
    )
    assert (uncounted["Best fitness"], uncounted["Least size"]) == (38, 53)
    low = sum(
        each["value"] < float(each["paper"].replace(",", ""))
        for name, each in comparisons.items()
        if name.startswith("Evaluations (FC): set")
    )
    bias = f"low in {low} of the 54 cells of Table 1"
    assert bias in data["summaries"][0]["text"]
    assert bias in (tmp_path / "report.html").read_text("utf-8")
    assert run_command(*arguments, "--replicates", 2) == 0
    assert bias in " ".join(capsys.readouterr().out.split())

    assert run_command(*arguments, "--replicates", 1) == 2
    assert "holds a larger run" in capsys.readouterr().err
    assert len(type(started).from_csv(table)) == 18
