"""What is left when paths meet that hold different objects, or lists of different lengths."""

from typing import Any

from .graph import Traced, Value, both, negation


class Either(Traced):
    """One object where a condition holds and another elsewhere, such as two strings. None comes first."""

    def __init__(self, condition: Value, first: Any, second: Any) -> None:
        self.condition, self.first, self.second = condition, first, second


class Maybe(Traced):
    """An item that a list holds only where a condition does."""

    def __init__(self, condition: Value, item: Any) -> None:
        self.condition, self.item = condition, item


def narrowed(value: Any) -> Any:
    """Return what an `Either` is on the path that is being traced, if that settles it."""
    while type(value) is Either and (holds := value.condition.graph.known(value.condition)) is not None:
        value = value.first if holds else value.second
    return value


def has_gaps(items: Any) -> bool:
    """Return whether something is a list whose length depends on the state."""
    return isinstance(items, list) and Maybe in map(type, items)


def only_if(condition: Any, items: Any) -> list[Any]:
    """Return items that are present only where a condition holds too."""
    found = [(both(condition, holds), item) for holds, item in pairs_of(items)]
    return [item if holds is True else Maybe(holds, item) for holds, item in found if holds is not False]


def pairs_of(items: Any) -> Any:
    """Yield each item that a sequence may hold, after the condition on which it does."""
    if type(items) is Either:
        items = only_if(items.condition, items.first) + only_if(negation(items.condition), items.second)
    for item in items.with_gaps() if hasattr(type(items), "with_gaps") else items:
        yield (item.condition, item.item) if type(item) is Maybe else (True, item)


def decided(value: Any) -> Any:
    """Return a plain object or list, by asking for the truth of each condition. See `Trace.explored`."""
    while type(value) is Either:
        value = value.first if value.condition else value.second
    return [item for holds, item in pairs_of(value) if holds] if has_gaps(value) else value
