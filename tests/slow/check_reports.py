import json
import re
from collections import Counter
from importlib.resources import files

import pytest
from commands import run_command

import evowalk
from evowalk.analysis.papers.cea import FIGURES
from evowalk.analysis.papers.reproduce import PAPERS, reproduce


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


def test_the_walking_report_has_every_figure_and_loads_nothing(tmp_path):
    report = reproduce("walking", tmp_path, full=True, replicates=1, figure_format="svg", workers=1)
    assert set(PAPERS["walking"].FIGURES) == {path.stem for path in tmp_path.glob("*.svg")}
    sources = re.findall(r'(?:src|href)="(.{22})', (tmp_path / "report.html").read_text("utf-8"))
    assert sources == ["data:image/png;base64,"] * 12
    ours = {each.published.what: each.ours for each in report.sections[0].comparisons}
    assert ours["Fitness of the optimal gait"].value == pytest.approx(0.627, abs=0.001)
    assert report.verdicts["agrees"] == 0
    with pytest.raises(evowalk.InputError, match="not a report on 'cea'"):
        reproduce("cea", tmp_path)
    rerun = evowalk.study(tmp_path / "walking-random.toml", replicates=1, workers=1)
    assert rerun == type(rerun).from_csv(tmp_path / "walking-random.csv")
