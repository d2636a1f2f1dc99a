import math
from dataclasses import replace

import numpy as np
import pytest

import evowalk
from evowalk.analysis.estimates import Estimate, mean, median
from evowalk.analysis.papers.report import Report, Section, StudyFile
from evowalk.analysis.papers.reproduce import reproduce
from evowalk.analysis.papers.verdicts import Comparison, Published
from evowalk.envs.rendering.style import new_figure

HUNDRED = Published.exactly("Time", "100", 100)
UNDER_FOUR = Published("Share", "under 4", high=4, margin=1)


@pytest.mark.parametrize(
    ("published", "ours", "verdict"),
    [
        (HUNDRED, Estimate(103, 95, 110), "agrees"),
        (HUNDRED, Estimate(100, 95, 111), "undecided"),
        (Published.exactly("Time", "71", 71), Estimate(40, 11, 134), "undecided"),
        (HUNDRED, Estimate(108, 105, 110), "close"),
        (HUNDRED, Estimate(108, 105, 111), "undecided"),
        (replace(HUNDRED, counted=False), Estimate(100, 99, 101), "uncounted"),
        (replace(HUNDRED, counted=False), Estimate(120, 115, 125), "differs"),
        (HUNDRED, Estimate(112, 105, 120), "differs"),
        (HUNDRED, Estimate(math.inf, 500, math.inf, 1000), "differs"),
        (HUNDRED, Estimate(100), "undecided"),
        (HUNDRED, Estimate(), "undecided"),
        (UNDER_FOUR, Estimate(2, 1, 3), "agrees"),
        (UNDER_FOUR, Estimate(3, 1, 5), "undecided"),
        (UNDER_FOUR, Estimate(4.5, 4.2, 4.8), "close"),
        (UNDER_FOUR, Estimate(6, 5, 7), "differs"),
    ],
)
def test_verdicts(published, ours, verdict):
    assert Comparison(published, ours).verdict == verdict


@pytest.mark.parametrize("replicates", [1, 2, 6, 20, 100, 1000])
@pytest.mark.parametrize(("estimator", "scale"), [(median, 1 / math.log(2)), (mean, 1)])
def test_a_real_disagreement_passes_at_no_size(replicates, estimator, scale):
    samples = np.random.default_rng(replicates).exponential(125 * scale, (100, replicates))
    verdicts = [Comparison(HUNDRED, estimator(sample)).verdict for sample in samples]
    assert set(verdicts) <= {"undecided", "differs"}
    if replicates == 1000:
        assert verdicts.count("differs") > 90


def test_all_text_in_a_report_stays_text():
    text = '"><script>{{ title }}'
    comparison = Comparison(Published(text, text), Estimate())
    sections = [
        Section(text, text, [comparison], {"name": new_figure(1, 1)}),
        Section("", table=[{text: text, f"{text}2": comparison}]),
    ]
    study = StudyFile(text, text, evowalk.StudySpec(replicates=1))
    page = Report(text, text, {"name": text}, sections, [study]).to_html()
    assert "<script" not in page
    assert page.count("&gt;&lt;script&gt;{{ title }}") == 15


@pytest.mark.parametrize("bad", [{"paper": "running"}, {"replicates": 0}, {"figure_format": "gif"}])
def test_bad_arguments_are_refused_before_anything_is_written(tmp_path, bad):
    with pytest.raises(evowalk.InputError) as caught:
        reproduce(**{"paper": "cea", "folder": tmp_path / "report"} | bad)
    assert caught.value.field in bad
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["report.html", "figure-4b.png", "cea-rivals.csv"])
def test_a_file_of_another_kind_is_found_before_the_run_and_kept(tmp_path, name):
    (tmp_path / name).write_text("<!DOCTYPE html><title>My own</title>")
    with pytest.raises(evowalk.InputError, match=name):
        reproduce("cea", tmp_path, replicates=1, workers=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["<!DOCTYPE html><title>My own</title>"]
