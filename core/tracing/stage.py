"""A function of a state, traced and compiled."""

import math
from collections.abc import Callable, Mapping, Sequence
from ctypes import c_double, c_int64
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..arrays import FloatArray
from ..compilation.simd import LANES
from ..errors import CancelledError
from ..registry import suggest
from .arrays import View
from .buffers import LARGE, Buffer, RetraceError
from .codegen import module_text
from .driver import compiled, entry_point
from .graph import BOOL, FLOAT, Traced, Value, as_kind, both, either
from .interpreter import Interpreter
from .paths import PathEnd
from .schedule import Schedule

# The vectors in use at once: no more than the processor overlaps, or than its first cache holds.
_MAX_VECTORS, _CACHED_FLOATS = 4, 8000


class StageError(Exception):
    """The traced code has raised an `error`, or cannot be compiled.

    Attributes:
        place: A file and a line.
        is_from_tracing: Whether it came from the tracing itself, and not from a lane.
        lacks_source: Whether it came from within a function whose source cannot be read.
    """

    def __init__(self, error: BaseException, place: Any, trace: Interpreter | None = None) -> None:
        super().__init__(error, place)
        self.error, self.place = error, place
        self.is_from_tracing, self.lacks_source = trace is not None, trace is not None and trace.lacks_source


class Recorder(NamedTuple):
    """What to record of each state in a table, at its start and after each `every`-th repetition.

    Attributes:
        target: A C-ordered array, by state, time and recorded row.
        clock: The row in which the stage counts its repetitions, from 0.
        rows: The rows to record.
        lagging: Further rows, which are recorded at the time before the repetition that wrote them.
    """

    target: FloatArray
    every: int
    clock: int
    rows: Sequence[int]
    lagging: Sequence[int] = ()

    def packed(self) -> Any:
        """Return it as the driver reads it."""
        head = self.target.ctypes.data, self.target.shape[1], self.every, self.clock
        numbers = [*head, len(self.rows), len(self.lagging), *self.rows, *self.lagging]
        return (c_int64 * len(numbers))(*numbers)


class TracedState(Traced):
    """Names the state's rows. Each of `places` has a `start` and a `shape`."""

    def __init__(self, trace: Interpreter, places: Mapping[str, Any], extras: Mapping[str, Any]) -> None:
        vars(self).update(_trace=trace, _places=places, _extras=extras, _arrays={})

    def __getattr__(self, name: str) -> Any:
        array = self._array(name)
        if name in self._extras:
            return self._trace.adopt(self._extras[name](array))
        return array if array.shape else array.items()[()]

    def __setattr__(self, name: str, value: Any) -> None:
        if value is not (array := self._array(name)):
            array.assign(value)

    def _array(self, name: str) -> View:
        if name not in self._arrays:
            if (place := self._places.get(name)) is None:
                known = [each for each in self._places if each[0] != "_" and each not in self._extras]
                raise AttributeError(
                    f"the state has no '{name}'; add it to `state`, or {suggest(name, known)}"
                )
            trace, rows = self._trace, range(place.start, place.start + math.prod(place.shape))
            if len(rows) > LARGE or name in trace.lessons:
                buffer = Buffer(trace, np.empty(len(rows)), name, place.start)
            else:
                buffer = Buffer(trace, np.array([trace.input(row) for row in rows], object), name)
            buffer.born = 0
            self._arrays[name] = View.of(buffer, place.shape)
        return self._arrays[name]


class Stage:
    """Traces a function of a state. It is compiled when it is first run.

    Args:
        function: Changes the state that it is given. It is repeated for as long as it returns False.
        places: Where each name lies in a state.
        rows: The length of a state.
        extras: For some names, what makes the object that stands for their array.
        lane_constants: See `Calls`.

    Attributes:
        guards: Tell whether the trace is still that of the function.
        written: The names that the function changes.

    Raises:
        StageError: Tracing fails.
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        places: Mapping[str, Any],
        rows: int,
        extras: Mapping[str, Any],
        lane_constants: Mapping[int, Mapping[str, Any]],
    ) -> None:
        lessons: set[Any] = set()
        while True:
            trace = Interpreter(rows, lessons, lane_constants)
            state = TracedState(trace, places, extras)
            try:
                with np.errstate(all="ignore"):
                    self.result = trace.call(function, state)
                break
            except RetraceError:
                continue
            except PathEnd:
                raise StageError(*trace.failures[-1]) from None
            except CancelledError:
                raise
            except Exception as error:
                raise StageError(error, trace.place, trace) from error
        self._trace, self.guards = trace, trace.guards
        self.written = {name for name, array in state._arrays.items() if array.buffer.was_written}
        self._outputs: dict[int, Any] = {}
        self._read_rows: set[int] = set()
        self._written_rows: set[int] = set()
        for name, array in state._arrays.items():
            self._note(places[name].start, array.buffer)
        self._schedule = self._scheduled()

    @property
    def lanes(self) -> int:
        """How many states it works on side by side."""
        fitting = _CACHED_FLOATS // (self._schedule.rows * LANES)
        return LANES * max(1, min(fitting, _MAX_VECTORS))

    @property
    def cost(self) -> int:
        """Roughly, the instructions of one repetition."""
        return self._schedule.cost

    def run(self, table: FloatArray, recorder: Recorder | None = None) -> None:
        """Take each row of a C-ordered table of states through the stage, until it is done."""
        if table.shape[1] != self._trace.state_rows:  # Machine code would write past the table's end.
            raise ValueError(f"a state has {self._trace.state_rows} numbers, not {table.shape[1]}")
        if not (len(table) and (self._outputs or self._written_rows or self._trace.failures)):
            return
        driver, packed = (
            (entry_point("record"), recorder.packed()) if recorder else (entry_point("run"), None)
        )
        if (count := driver(self._machine[0], c_double.from_buffer(table.data), len(table), packed)) < 0:
            raise StageError(*self._trace.failures[-count - 1])

    def _note(self, first: int, buffer: Buffer) -> None:
        rows = range(first, first + buffer.size)
        if buffer.first_row is not None:
            self._read_rows.update(rows)
            self._written_rows.update(rows if buffer.was_written else ())
        elif buffer.was_written:
            for row, item in zip(rows, buffer.items, strict=True):
                if not (type(item) is Value and item.op == "input" and item.args[0] == row):
                    self._outputs[row] = item

    def _scheduled(self) -> Schedule:
        trace = self._trace
        done = as_kind(self.result, BOOL) if self.result is not None else True
        if trace.failures:
            done = either(done, trace.load(trace.failure_row, FLOAT) != 0)
        return Schedule(trace, self._outputs, both(trace.path[0], done), repeats=self.result is not None)

    @cached_property
    def _machine(self) -> tuple[Any, ...]:
        """The plan for the driver, and what it points to."""
        trace, schedule = self._trace, self._schedule
        code = compiled(module_text(schedule, self.lanes))
        tables = np.frombuffer(b"".join(trace.tables) + bytes(8))
        reads = sorted(schedule.inputs | self._read_rows)
        writes = sorted(self._outputs.keys() | self._written_rows)
        addresses = code.address("prepare"), code.address("repeat"), tables.ctypes.data
        sizes = self.lanes, trace.state_rows, trace.rows, len(reads), len(writes)
        plan = [*addresses, *sizes, *reads, *writes]
        return (c_int64 * len(plan))(*plan), code, tables
