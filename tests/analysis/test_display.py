"""What results, replays and tables show in a notebook, and their DataFrames."""

import io
import re
from base64 import b64decode
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageSequence

import evowalk
from evowalk.analysis.statistics import summarize
from evowalk.envs.rendering import gif
from evowalk.searches.studies.table import StudyTable

MARKUP = "<script>alert('$1 & $2')</script>"


def cells(html):
    """The text of each row of the tables, as a browser would show it."""
    page = ElementTree.fromstring(f"<div>{re.sub('<img .*?>', '', html)}</div>")
    assert page.find(".//script") is None
    return [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")]


def picture(html):
    return Image.open(io.BytesIO(b64decode(re.search('base64,(.*?)"', html)[1])))


def table(names, searches):
    rows = [
        {"row": row, "task.name": names[row % 2], "seed": row, "best_fitness": row / 10, "generations": 5}
        for row in range(searches)
    ]
    return StudyTable(rows, ["task.name"])


@pytest.fixture(scope="module")
def result():
    task = evowalk.objective(lambda genomes: genomes.sum(axis=1), lower=[0] * 2, upper=[1] * 2)
    return replace(evowalk.search(task, "ga", seed=0, max_generations=5), measures={MARKUP: 1})


def test_a_result_shows_a_summary_and_its_curve(result):
    assert re.fullmatch(r"<Result of ga on objective, seed 0: best fitness 2 after 595 .{,50}>", repr(result))
    html = result._repr_html_()
    facts = dict(cells(html))
    assert float(facts["best fitness"]) == pytest.approx(result.best_fitness, 1e-5)
    assert f"winner's {MARKUP}" in facts
    assert picture(html).format == "PNG"
    assert "<img" not in replace(result, history=[])._repr_html_()


def test_a_history_becomes_a_dataframe_with_the_algorithms_details(result):
    history = [
        replace(each, details={"births": 3, "phase": 7} if each.index else {}) for each in result.history
    ]
    frame = replace(result, history=history).to_dataframe()
    assert frame.loc[5, ["best_fitness", "births", "phase", "detail_phase"]].tolist() == [
        result.best_fitness,
        3,
        1,
        7,
    ]
    assert (len(frame), frame["births"].isna().sum()) == (6, 1)


def test_a_large_table_is_cut_and_its_text_stays_text():
    large = table([MARKUP, "x" * 10_000], 1000)
    html = large._repr_html_()
    headings, first, *_, last = cells(html)
    assert dict(zip(headings, first, strict=True))["task.name"] == MARKUP
    assert (last[0], "12 of 1,000 rows" in html, len(html) < 20_000) == ("999", True, True)
    assert large.to_dataframe()["best_fitness"].equals(pd.DataFrame(large)["best_fitness"])


def test_summaries_and_comparisons_show_their_figures():
    small = table([MARKUP, "plain"], 22)
    summary, found = summarize(small), evowalk.compare(small)
    assert cells(summary._repr_html_())[1] == [MARKUP, "11", "1 (0.2 to 1.8)"]
    assert summary.to_dataframe().loc[1, ["task.name", "best_fitness", "best_fitness_low"]].tolist() == [
        "plain",
        1.1,
        0.3,
    ]
    assert cells(found._repr_html_())[1] == ["0", f"name {MARKUP}", "11", "1 (0.2 to 1.8)"]
    (pair,) = found.to_dataframe().itertuples()
    assert (pair.second, pair.delta) == ("name plain", found.pairs[0].delta.value)


@pytest.mark.parametrize(("steps", "frames", "note"), [(20, 20, ""), (10_000, 241, "The first 480 steps")])
def test_a_replay_is_an_animation_of_bounded_length(steps, frames, note):
    episode = evowalk.Replay(
        1, {"x": range(steps)}, draw=lambda row: np.full((4, 4, 3), row % 256, "u1"), fps=10
    )
    html = episode._repr_html_()
    assert (picture(html).n_frames, note in html, "The first" in html) == (frames, True, bool(note))
    assert episode.to_dataframe()["x"].tolist() == list(range(steps))


def test_a_replay_without_pictures_shows_its_figure():
    episode = evowalk.Replay(1, {"x": [1, 3, 2]})
    assert picture(episode._repr_html_()).format == "PNG"


@pytest.mark.parametrize("scene_pixels", [10**6, 1500])
@pytest.mark.parametrize("seed", range(3))
def test_a_gif_gives_back_its_frames_and_their_time(tmp_path, monkeypatch, seed, scene_pixels):
    monkeypatch.setattr(gif, "_SCENE_PIXELS", scene_pixels)
    rng = np.random.default_rng(seed)
    colours, (height, width) = rng.integers(256, size=(60, 3), dtype=np.uint8), rng.integers(1, 40, 2)
    canvas, drawn = np.zeros((height, width, 3), np.uint8), []

    def draw(row):  # Into one array, which every third frame leaves as it was.
        changed = rng.random((height, width)) < 0.2 * (row % 3)
        canvas[changed] = rng.choice(colours, changed.sum())
        drawn.append(canvas.copy())
        return canvas

    evowalk.Replay(0, {"x": range(15)}, draw=draw, fps=15).save(tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as film:
        read = [
            (np.array(each.convert("RGB")), each.info["duration"]) for each in ImageSequence.Iterator(film)
        ]
    np.testing.assert_array_equal([frame for frame, _ in read], drawn)
    assert sum(duration for _, duration in read) == 1000
