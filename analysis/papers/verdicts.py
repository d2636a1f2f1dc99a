"""A published value beside ours, and the rule that says whether they agree."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from ...core.arrays import json_data
from ..estimates import Estimate

DEFAULT_MARGIN = 0.1
_HEADINGS = ("Quantity", "Paper", "Ours (95% interval)", "Margin", "Verdict")


class Verdict(StrEnum):
    """How our result stands to the paper's. See `MEANINGS`."""

    AGREES = "agrees"
    CLOSE = "close"
    DIFFERS = "differs"
    UNDECIDED = "undecided"
    UNCOUNTED = "uncounted"


MEANINGS = {
    Verdict.AGREES: "our whole 95% interval is within the margin, and bears out the paper's value",
    Verdict.CLOSE: "our whole interval is within the margin, but misses the paper's value",
    Verdict.DIFFERS: "our interval misses the paper's value, and our value is outside the margin",
    Verdict.UNDECIDED: "our interval is too wide to tell; run more searches",
    Verdict.UNCOUNTED: "a match would prove nothing, for the reason that its section gives",
}


@dataclass(frozen=True)
class Published:
    """What a paper says of one quantity.

    Attributes:
        what: The quantity.
        says: Its value, in the paper's terms.
        low: The least value that those terms allow.
        high: The greatest.
        margin: How far outside them a result still counts as close.
        percent: Whether to show it as a percentage.
        counted: Whether a match is evidence. A miss always is.
    """

    what: str
    says: str
    low: float = -math.inf
    high: float = math.inf
    margin: float = 0.0
    percent: bool = False
    counted: bool = True

    @classmethod
    def exactly(cls, what: str, says: str, value: float, margin: float | None = None, **flags: bool) -> Self:
        """Return a single value. By default its margin is a tenth of it."""
        return cls(what, says, value, value, DEFAULT_MARGIN * value if margin is None else margin, **flags)

    def admits(self, value: float) -> bool:
        """Return whether `value` is within the margin."""
        return self.low - self.margin <= value <= self.high + self.margin


@dataclass(frozen=True)
class Comparison:
    """A published value and our estimate of it."""

    published: Published
    ours: Estimate

    @property
    def verdict(self) -> Verdict:
        """See `MEANINGS`."""
        paper, ours = self.published, self.ours
        misses = ours.high < paper.low or ours.low > paper.high
        if misses and not paper.admits(ours.value):
            return Verdict.DIFFERS
        if not paper.counted:
            return Verdict.UNCOUNTED
        if not (paper.admits(ours.low) and paper.admits(ours.high)):
            return Verdict.UNDECIDED
        if misses:
            return Verdict.CLOSE
        # An interval that reaches over a one-sided bound would as well bear out the opposite claim.
        straddles = math.isinf(paper.high - paper.low) and (ours.low < paper.low or ours.high > paper.high)
        return Verdict.UNDECIDED if straddles else Verdict.AGREES

    @property
    def ours_text(self) -> str:
        """Our value and its interval."""
        return format(self.ours, ".1%" if self.published.percent else "")

    def as_row(self) -> dict[str, str]:
        """Return a row of a table, by heading."""
        paper = self.published
        margin = f"±{paper.margin:{'.0%' if paper.percent else ',.5g'}}" if paper.margin else "none"
        return dict(
            zip(_HEADINGS, (paper.what, paper.says, self.ours_text, margin, self.verdict), strict=True)
        )

    def as_data(self) -> dict[str, str | float | None]:
        """Return it for JSON, which has no infinite numbers."""
        paper, ours = self.published, self.ours
        numbers = {"value": ours.value, "low": ours.low, "high": ours.high, "margin": paper.margin}
        return {"quantity": paper.what, "paper": paper.says, **json_data(numbers), "verdict": self.verdict}
