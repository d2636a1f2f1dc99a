"""The report on a paper: sections of comparisons and figures, as JSON data or as `report.html`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from ...searches.studies.spec import StudySpec
from ..page import render_page
from .verdicts import MEANINGS, Comparison, Verdict


@dataclass(frozen=True)
class Section:
    """One part of a report, with comparisons or a table. All its text is plain text.

    Attributes:
        figures: Each under the name of its file, without a suffix.
        table: For each row, a dict from heading to text, a count or a comparison.
    """

    title: str
    text: str = ""
    comparisons: Sequence[Comparison] = ()
    figures: Mapping[str, Figure] = field(default_factory=dict)
    table: Sequence[Mapping[str, Any]] = ()

    @property
    def all_comparisons(self) -> list[Comparison]:
        """The section's own comparisons, then those in its table."""
        entries = [entry for row in self.table for entry in row.values()]
        return [*self.comparisons, *(entry for entry in entries if isinstance(entry, Comparison))]

    @property
    def overview(self) -> Sequence[Mapping[str, Any]]:
        """The rows to print in a terminal. A table that holds comparisons is too large for that."""
        return [each.as_row() for each in self.comparisons] if self.all_comparisons else self.table


class StudyFile(NamedTuple):
    """A study behind a report: its file's name, its TOML text, and the study at the size that was run."""

    file: str
    text: str
    spec: StudySpec


@dataclass(frozen=True)
class Report:
    """A paper's results beside ours. `captions` has one for each figure's name."""

    title: str
    citation: str
    captions: Mapping[str, str]
    sections: Sequence[Section]
    studies: Sequence[StudyFile]

    @property
    def verdicts(self) -> dict[Verdict, int]:
        """How often each verdict is given."""
        return count_verdicts(each for section in self.sections for each in section.all_comparisons)

    def to_data(self) -> dict[str, Any]:
        """Return the counts of verdicts, the sections that sum up, and every comparison, for JSON."""
        return {
            "verdicts": self.verdicts,
            "summaries": [
                {"section": each.title, "text": each.text, "headings": list(each.table[0])}
                | {"rows": [list(row.values()) for row in each.table]}
                for each in self.sections
                if each.table and not each.all_comparisons
            ],
            "comparisons": [
                {"section": section.title, **each.as_data()}
                for section in self.sections
                for each in section.all_comparisons
            ],
        }

    def to_html(self) -> str:
        """Return one page that loads nothing else and runs no script."""
        key = [{"Verdict": each, "Count": n, "Meaning": MEANINGS[each]} for each, n in self.verdicts.items()]
        types = {"Comparison": Comparison, "Verdict": Verdict}
        return render_page(
            "papers/report.html", dpi=150, title=self.title, report=self, verdicts=key, **types
        )


def count_verdicts(comparisons: Iterable[Comparison]) -> dict[Verdict, int]:
    """Count every verdict, in their order."""
    counts = Counter(each.verdict for each in comparisons)
    return {verdict: counts[verdict] for verdict in Verdict}
