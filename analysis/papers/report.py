"""A reproduction's findings, and the self-contained HTML page that shows them."""

import base64
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from importlib.metadata import version
from importlib.resources import files
from string import Template
from typing import Any

from matplotlib.figure import Figure

from .comparison import HEADINGS, MEANINGS, Comparison, Verdict

SCREEN_DPI = 150


@dataclass(frozen=True)
class Picture:
    """A figure, the name of its file without a suffix, and its caption."""

    name: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Grid:
    """A table whose entries are text, counts, or comparisons shown in brief."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str | int | Comparison]]


@dataclass(frozen=True)
class Section:
    """One part of a report, with comparisons or a grid. All its text is plain text."""

    title: str
    text: str = ""
    comparisons: Sequence[Comparison] = ()
    pictures: Sequence[Picture] = ()
    grid: Grid | None = None

    @property
    def all_comparisons(self) -> list[Comparison]:
        """The section's own comparisons, then those in its grid."""
        entries = [entry for row in (self.grid.rows if self.grid else ()) for entry in row]
        return [*self.comparisons, *(entry for entry in entries if isinstance(entry, Comparison))]

    @property
    def overview(self) -> Grid | None:
        """Its comparisons, or a grid that sums up others. A grid of comparisons is too large for that."""
        if self.comparisons:
            return Grid(HEADINGS, [each.as_row() for each in self.comparisons])
        return None if self.all_comparisons else self.grid


@dataclass(frozen=True)
class Experiment:
    """A study behind a report: its file's name and text, and how many searches ran in each cell."""

    file: str
    source: str
    replicates: int


@dataclass(frozen=True)
class Report:
    """A paper's results beside ours."""

    title: str
    citation: str
    sections: Sequence[Section]
    experiments: Sequence[Experiment]

    @property
    def verdicts(self) -> dict[Verdict, int]:
        """How often each verdict is given."""
        return tally(each for section in self.sections for each in section.all_comparisons)

    def to_data(self) -> dict[str, Any]:
        """Return the counts of verdicts, the sections that sum up, and every comparison, for JSON."""
        return {
            "verdicts": self.verdicts,
            "summaries": [
                {"section": each.title, "text": each.text, "headings": grid.headings, "rows": grid.rows}
                for each in self.sections
                if (grid := each.grid) and not each.all_comparisons
            ],
            "comparisons": [
                {"section": section.title, **each.as_data()}
                for section in self.sections
                for each in section.all_comparisons
            ],
        }

    def to_html(self) -> str:
        """Return one page that loads nothing else and runs no script."""
        key = [(verdict, count, MEANINGS[verdict]) for verdict, count in self.verdicts.items()]
        return Template(files(__package__).joinpath("report.html").read_text(encoding="utf-8")).substitute(
            title=escape(self.title),
            citation=escape(self.citation),
            version=escape(version("evowalk")),
            key=_table(Grid(("Verdict", "Count", "Meaning"), key)),
            sections="\n".join(part for section in self.sections for part in _section(section)),
            experiments="\n".join(map(_experiment, self.experiments)),
        )


def tally(comparisons: Iterable[Comparison]) -> dict[Verdict, int]:
    """Count every verdict, in their order."""
    counts = Counter(each.verdict for each in comparisons)
    return {verdict: counts[verdict] for verdict in Verdict}


def _section(section: Section) -> Iterator[str]:
    yield f"<h2>{escape(section.title)}</h2>"
    if section.text:
        yield f"<p>{escape(section.text)}</p>"
    if grid := section.overview or section.grid:
        yield _table(grid)
    if section.pictures:
        yield f'<div class="figures">{"".join(map(_picture, section.pictures))}</div>'


def _entry(entry: str | int | Comparison) -> str:
    if isinstance(entry, Comparison):
        return f"<b>{escape(entry.published.says)}</b> {_entry(entry.verdict)}<br>{escape(entry.ours_text)}"
    if isinstance(entry, Verdict):
        return f'<span class="verdict {entry}">{entry}</span>'
    return escape(str(entry))


def _table(grid: Grid) -> str:
    head = "".join(f"<th>{escape(heading)}</th>" for heading in grid.headings)
    body = "\n".join(f"<tr>{''.join(f'<td>{_entry(entry)}</td>' for entry in row)}</tr>" for row in grid.rows)
    return f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>\n{body}\n</tbody></table></div>'


def _picture(picture: Picture) -> str:
    image = io.BytesIO()
    picture.figure.savefig(image, format="png", dpi=SCREEN_DPI)
    source = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
    caption = escape(picture.caption)
    return f'<figure><img src="{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>'


def _experiment(experiment: Experiment) -> str:
    summary = escape(f"{experiment.file}, run with {experiment.replicates:,} replicates")
    return f"<details><summary>{summary}</summary><pre>{escape(experiment.source)}</pre></details>"
