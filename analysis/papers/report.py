"""A reproduction's findings, and the self-contained HTML page that shows them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from importlib.metadata import version
from typing import Any

from matplotlib.figure import Figure

from ..page import page_html, pictures_html, table_html
from .comparison import HEADINGS, MEANINGS, Comparison, Verdict

_CAVEAT = (
    "These counts are no score: rows from the same searches stand or fall together. Even a perfect copy "
    "misses one such interval in twenty, and the paper's values have sampling error too."
)
_STUDIES = (
    "Each is an ordinary study file, saved beside this report with its table. Copy one, change it, and run "
    "it with <code>evowalk study</code>."
)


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
        origin = f"The published values are from {self.citation}. Ours are from evowalk {version('evowalk')}."
        parts = [f"<p>{escape(origin)}</p>", _table(Grid(("Verdict", "Count", "Meaning"), key))]
        parts += [f"<p>{_CAVEAT}</p>", *(part for section in self.sections for part in _section(section))]
        parts += ["<h2>The studies</h2>", f"<p>{_STUDIES}</p>", *map(_experiment, self.experiments)]
        return page_html(self.title, parts)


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
        yield pictures_html((each.figure, each.caption) for each in section.pictures)


def _entry(entry: str | int | Comparison) -> str:
    if isinstance(entry, Comparison):
        return f"<b>{escape(entry.published.says)}</b> {_entry(entry.verdict)}<br>{escape(entry.ours_text)}"
    if isinstance(entry, Verdict):
        return f'<span class="verdict {entry}">{entry}</span>'
    return escape(str(entry))


def _table(grid: Grid) -> str:
    return table_html(grid.headings, grid.rows, _entry)


def _experiment(experiment: Experiment) -> str:
    summary = escape(f"{experiment.file}, run with {experiment.replicates:,} replicates")
    return f"<details><summary>{summary}</summary><pre>{escape(experiment.source)}</pre></details>"
