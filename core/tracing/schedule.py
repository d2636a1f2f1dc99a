"""Decides which of a trace's operations are needed, which are computed once, and which can be skipped."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from .graph import Region, Value, as_number
from .paths import Trace

# A side of an `if` is skipped when no lane takes it, if it costs as much as this.
_WORTH_SKIPPING = 14
_COSTS = {"div": 4, "sqrt": 5, "libm": 60, "random": 20, "table": 8, "loop": 100, "copy": 0}
_SEGMENT_LENGTH = 48
_EFFECTS = ("store", "loop", "repeat")


class Schedule:
    """The operations that matter to some outputs, in order.

    Args:
        outputs: The new value of each row that changes.
        done: Whether a lane has finished. Until one has, the function repeats.
        repeats: Whether it may run more than once for a state.

    Attributes:
        inputs: The rows of the state that it reads.
        constant: The operations whose values no repetition changes.
        segments: The other operations, in parts. Each part is done for all vectors before the next, so that
            the processor, which looks only a little way ahead, can overlap their work.
        kept: By id, the rows of memory for the values that a later segment uses.
        rows: How many rows the lanes' memory has.
        skippable: The regions that are worth a test.
        fallbacks: By id, what a value is if its region is skipped.
        last_use: By a value's id, that of the last operation that needs it.
        cost: Roughly, the vector instructions of one repetition.
    """

    def __init__(self, trace: Trace, outputs: Mapping[int, Any], done: Any, repeats: bool) -> None:
        self.trace, self.done = trace, done
        # A row's old value must be read before the row is written.
        self.outputs = {
            row: trace.effect("copy", value.kind, value) if is_input(value) else as_number(value)
            for row, value in outputs.items()
        }
        results = [*self.outputs.values(), done]
        roots = [*results, *(node for node in trace.nodes if node.op in _EFFECTS)]
        constant = self._constant_ids() if repeats else set()
        costs, firsts = Counter[Region](), dict[Region, int]()
        for node in self._needed(roots):
            for region in chain(node.region) if node.id not in constant else ():
                costs[region] += _COSTS.get(node.op.partition(".")[0], 1)
                firsts.setdefault(region, node.id)
        self.cost = costs[trace.root]
        self.skippable = {
            each for each in costs if type(each.mask) is Value and costs[each] >= _WORTH_SKIPPING
        }
        needed = self._needed([*roots, *(region.mask for region in self.skippable)])
        self.constant = [node for node in needed if node.id in constant]
        changing = [node for node in needed if node.id not in constant]

        uses = [(node.id, each) for node in changing for each in node.args]
        uses += [(firsts[region], region.mask) for region in self.skippable]
        uses += [(len(trace.nodes), each) for each in results]
        self.last_use = {
            each.id: at for at, each in sorted(uses, key=lambda use: use[0]) if type(each) is Value
        }
        self.fallbacks = dict(self._moved_merges(changing))
        self.segments = self._split(changing)
        # An output that is written at once needs no second row.
        written = {
            self.due(row): row
            for row, value in self.outputs.items()
            if getattr(value, "id", None) == self.due(row)
        }
        kept = [node for node in self.constant if node.id in self.last_use]
        for segment, following in pairwise(self.segments):
            kept += [node for node in segment if self.last_use.get(node.id, 0) >= following[0].id]
        self.kept = {
            node.id: written[node.id] if node.id in written and node.id not in constant else trace.allocate(1)
            for node in kept
        }
        self.rows = trace.rows
        read = {*self.last_use, *(each.id for node in self.constant for each in _values_in(node.args))}
        self.inputs = {
            row for row, value in trace.inputs.items() if value.id in read and row < trace.state_rows
        }

    def due(self, row: int) -> int:
        """Return the id of the operation after which an output can be written."""
        old = self.trace.inputs.get(row)
        return max(getattr(self.outputs[row], "id", 0), 0 if old is None else self.last_use.get(old.id, 0))

    def _moved_merges(self, nodes: list[Value]) -> Iterator[tuple[int, Any]]:
        """Have the `select`s that end an `if` skipped with its last side. Yield what each gives otherwise."""
        for before, node in pairwise(nodes):
            sides = [
                each for each in chain(before.region) if each.parent is node.region and each in self.skippable
            ]
            if node.op == "select" and sides:
                test, then, otherwise = node.args
                held = sides[0].condition
                fallback = (
                    otherwise if held is test else then if held.op == "not" and held.args[0] is test else node
                )
                if type(fallback) is not Value or (
                    fallback is not node and sides[0] not in chain(fallback.region)
                ):
                    node.region = sides[0]
                    yield node.id, fallback

    def _split(self, nodes: list[Value]) -> list[list[Value]]:
        """Cut outside of loops and skipped regions, where few values are in use."""
        segments, start, depth = [], 0, 0
        live: list[int] = []
        cuts: list[tuple[int, int]] = []
        for at, (node, following) in enumerate(pairwise(nodes), 1):
            depth += {"loop": 1, "repeat": -1}.get(node.op, 0)
            live = [use for use in (*live, self.last_use.get(node.id, 0)) if use > node.id]
            is_inside = self.skippable.intersection(chain(node.region)).intersection(chain(following.region))
            if not (depth or is_inside) and at - start >= _SEGMENT_LENGTH:
                cuts.append((len(live), at))
            if cuts and at - start >= 2 * _SEGMENT_LENGTH:
                segments.append(nodes[start : (start := min(cuts)[1])])
                cuts = [cut for cut in cuts if cut[1] - start >= _SEGMENT_LENGTH]
        return [*segments, nodes[start:]]

    def _needed(self, roots: list[Any]) -> list[Value]:
        needed = {value.id for value in _values_in(roots)}
        for node in reversed(self.trace.nodes):
            if node.id in needed:
                needed.update(each.id for each in _values_in(node.args))
        return [node for node in self.trace.nodes if node.id in needed]

    def _constant_ids(self) -> set[int]:
        constant = {value.id for row, value in self.trace.inputs.items() if row not in self.outputs}
        for node in self.trace.nodes:
            if node.op not in (*_EFFECTS, "load") and all(
                each.id in constant for each in _values_in(node.args)
            ):
                constant.add(node.id)
        return constant


def is_input(value: Any) -> bool:
    """Return whether something is a row of the state, as it was at the start."""
    return type(value) is Value and value.op == "input"


def _values_in(items: Any) -> Iterator[Value]:
    return (each for each in items if type(each) is Value)


def chain(region: Region | None) -> Iterator[Region]:
    """Yield a region, and then those around it."""
    while region:
        yield region
        region = region.parent
