"""Compiles LLVM's text, and runs a stage on the rows of a table, a row in each lane."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

from llvmlite import binding, ir
from numba import config
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock

from ..compilation.simd import processor_features

_INT, _REAL = ir.IntType(64), ir.DoubleType()
_STAGE = ir.FunctionType(_INT, [_REAL.as_pointer(), _REAL.as_pointer(), _INT])
# A plan is an array of whole numbers: these, the rows that the stage reads, and those that it writes.
PLAN = ("prepare", "repeat", "tables", "lanes", "state_rows", "rows", "reads", "writes")
# A recorder is such an array too: these, the rows to record, and those that belong to the step before.
# Its `target` is the address of `(table's rows, length, rows + lagging)` floats, and `clock` is the row that
# counts repetitions.
RECORDER = ("target", "length", "every", "clock", "rows", "lagging")
# A function for stages, which lets Python handle its signals, and returns whether that raised an exception.
POLL = "evowalk_poll"


class MachineCode:
    """A module, compiled for this processor. The code lives as long as this object."""

    def __init__(self, text: str) -> None:
        with global_compiler_lock:
            binding.initialize_native_target()
            binding.initialize_native_asmprinter()
            settings: Any = config  # The processor is numba's, which the environment may set.
            name, features = settings.CPU_NAME or binding.get_host_cpu_name(), processor_features()
            target = binding.Target.from_triple(binding.get_process_triple())
            machine = target.create_target_machine(name, features, opt=2, jit=True)
            (module := binding.parse_assembly(text)).verify()
            self._engine = binding.create_mcjit_compiler(module, machine)
            self._engine.finalize_object()

    def address(self, name: str) -> int:
        """Return where a function starts."""
        return self._engine.get_function_address(name)


@lru_cache(maxsize=256)
def compiled(text: str) -> MachineCode:
    """Compile a stage. The text says all that the code does, so nothing here can go stale."""
    _drivers()
    return MachineCode(text)


@cache
def entry_point(name: str) -> Any:
    """Return "run" or "record", as a function of `(plan, table, count, recorder)` that releases the GIL.

    "run" takes each of `count` rows of the table through the stage, until it is done. A lane that is done
    takes the next row at once. "record" does the same, and records after each `every`-th repetition. Both
    return the count or, after a failure, its number negated.
    """
    kinds = ctypes.c_void_p, ctypes.POINTER(ctypes.c_double), ctypes.c_int64, ctypes.c_void_p
    return ctypes.PYFUNCTYPE(ctypes.c_int64, *kinds)(_drivers().address(name))


@global_compiler_lock
@cache
def _drivers() -> MachineCode:
    module = ir.Module()
    _Driver(module, "run").write_run()
    _RecordingDriver(module, "record").write_run()
    _write_poll(module)
    binding.add_symbol(POLL, (code := MachineCode(str(module))).address(POLL))
    return code


def _run_python() -> None:
    """Entering any Python function handles the signals and the exceptions that wait."""


def _write_poll(module: ir.Module) -> None:
    builder = ir.IRBuilder(ir.Function(module, ir.FunctionType(_INT, []), POLL).append_basic_block())
    lock = _call_python(builder, "PyGILState_Ensure")
    result = _call_python(builder, "PyObject_CallNoArgs", _INT(id(_run_python)))
    _call_python(builder, "Py_DecRef", result)
    _call_python(builder, "PyGILState_Release", lock)
    builder.ret(builder.zext(builder.icmp_unsigned("==", result, _INT(0)), _INT))


def _call_python(builder: Any, name: str, *arguments: Any) -> Any:
    """Call a function of Python's C API. All that these take and give fits a register."""
    address = _INT(ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value)
    return builder.call(
        builder.inttoptr(address, ir.FunctionType(_INT, [_INT] * len(arguments)).as_pointer()), arguments
    )


class _Driver:
    """Numba would take seconds to compile these few loops."""

    def __init__(self, module: ir.Module, name: str) -> None:
        wholes, reals = _INT.as_pointer(), _REAL.as_pointer()
        function = ir.Function(module, ir.FunctionType(_INT, [wholes, reals, _INT, wholes]), name)
        self._plan, self._table, self._count, self._recorder = function.args
        self._builder = builder = ir.IRBuilder(function.append_basic_block())
        plan = [builder.load(builder.gep(self._plan, [_INT(at)])) for at in range(len(PLAN))]
        self._prepare, self._repeat = (builder.inttoptr(each, _STAGE.as_pointer()) for each in plan[:2])
        self._tables = builder.inttoptr(plan[2], reals)
        self._lanes, self._state_rows, self._rows, self._reads, self._writes = plan[3:]
        # One more row tells which row of the table each lane has, and the rest leaves room for alignment.
        size = builder.mul(self._lanes, builder.add(self._rows, _INT(3)))
        self._block = _call_python(builder, "PyMem_RawCalloc", size, _INT(8))
        with builder.if_then(builder.icmp_signed("==", self._block, _INT(0))):
            builder.ret(_call_python(builder, "PyErr_NoMemory"))
        self._memory = builder.inttoptr(builder.and_(builder.add(self._block, _INT(63)), _INT(-64)), reals)
        self._thread = _call_python(builder, "PyEval_SaveThread")

    def write_run(self) -> None:
        """The busy lanes are always the first ones, so that vectors stay full."""
        builder = self._builder
        first = builder.select(builder.icmp_signed("<", self._count, self._lanes), self._count, self._lanes)
        begun, busy, ended = (cgutils.alloca_once_value(builder, each) for each in (first, first, _INT(0)))

        def add(counter: Any, number: int) -> Any:
            builder.store(total := builder.add(builder.load(counter), _INT(number)), counter)
            return total

        def replace(lane: Any) -> None:
            row = builder.load(begun)
            with builder.if_else(builder.icmp_signed("<", row, self._count)) as (some_are_left, none_is_left):
                with some_are_left:
                    self._copy_in(row, lane)
                    add(begun, 1)
                with none_is_left:
                    self._move(add(busy, -1), lane)

        with cgutils.for_range(builder, first) as lane:
            self._copy_in(lane.index, lane.index)
        self._call(self._prepare, first)
        with self._while_below(ended):
            count, before = builder.load(busy), builder.load(begun)
            with self._if_not_zero(self._call_repeat(count)) as done:
                with cgutils.for_range(builder, count) as each:
                    lane = builder.sub(builder.sub(count, _INT(1)), each.index)
                    with self._if_not_zero(builder.and_(builder.lshr(done, lane), _INT(1))):
                        self._copy_out(
                            lane, builder.fptosi(builder.load(self._in_memory(self._rows, lane)), _INT)
                        )
                        add(ended, 1)
                        replace(lane)
                with self._if_not_zero(builder.sub(builder.load(begun), before)):
                    self._call(self._prepare, count)
        self._return(self._count)

    def _call_repeat(self, busy: Any) -> Any:
        return self._call(self._repeat, busy)

    @contextmanager
    def _while_below(self, counter: Any) -> Iterator[None]:
        builder = self._builder
        test, body, after = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch(builder.icmp_signed("<", builder.load(counter), self._count), body, after)
        builder.position_at_end(body)
        yield
        builder.branch(test)
        builder.position_at_end(after)

    @contextmanager
    def _if_not_zero(self, number: Any) -> Iterator[Any]:
        with self._builder.if_then(self._builder.icmp_signed("!=", number, _INT(0))):
            yield number

    def _call(self, function: Any, busy: Any) -> Any:
        done = self._builder.call(function, [self._memory, self._tables, busy])
        with self._builder.if_then(self._builder.icmp_signed("<", done, _INT(0)), likely=False):
            self._return(_INT(0))  # ctypes raises the exception.
        return done

    def _return(self, result: Any) -> None:
        _call_python(self._builder, "PyMem_RawFree", self._block)
        _call_python(self._builder, "PyEval_RestoreThread", self._thread)
        self._builder.ret(result)

    def _move(self, source: Any, lane: Any) -> None:
        """Put the last busy lane in the place of one that is done."""
        builder = self._builder
        with (
            self._if_not_zero(builder.sub(source, lane)),
            cgutils.for_range(builder, builder.add(self._rows, _INT(1))) as row,
        ):
            builder.store(builder.load(self._in_memory(row.index, source)), self._in_memory(row.index, lane))
        builder.store(_REAL(0), self._in_memory(self._state_rows, source))

    def _copy_in(self, row: Any, lane: Any) -> None:
        builder = self._builder
        builder.store(_REAL(1), self._in_memory(self._state_rows, lane))
        builder.store(builder.sitofp(row, _REAL), self._in_memory(self._rows, lane))
        with self._places(_INT(0), self._reads) as place:
            builder.store(builder.load(self._in_table(row, place)), self._in_memory(place, lane))

    def _copy_out(self, lane: Any, row: Any) -> None:
        builder = self._builder
        failure = builder.load(self._in_memory(builder.add(self._state_rows, _INT(1)), lane))
        with self._if_not_zero(builder.fptosi(failure, _INT)) as number:
            self._return(builder.neg(number))
        with self._places(self._reads, self._writes) as place:
            builder.store(builder.load(self._in_memory(place, lane)), self._in_table(row, place))

    @contextmanager
    def _places(self, first: Any, count: Any) -> Iterator[Any]:
        builder = self._builder
        listed = builder.gep(self._plan, [builder.add(first, _INT(len(PLAN)))])
        with cgutils.for_range(builder, count) as each:
            yield builder.load(builder.gep(listed, [each.index]))

    def _in_table(self, row: Any, place: Any) -> Any:
        builder = self._builder
        return builder.gep(self._table, [builder.add(builder.mul(row, self._state_rows), place)])

    def _in_memory(self, place: Any, lane: Any) -> Any:
        builder = self._builder
        return builder.gep(self._memory, [builder.add(builder.mul(place, self._lanes), lane)])


class _RecordingDriver(_Driver):
    def __init__(self, module: ir.Module, name: str) -> None:
        super().__init__(module, name)
        target, self._length, self._every, self._clock, self._timely, lagging = (
            self._setting(_INT(at)) for at in range(len(RECORDER))
        )
        self._target = self._builder.inttoptr(target, _REAL.as_pointer())
        self._width = self._builder.add(self._timely, lagging)

    def _copy_in(self, row: Any, lane: Any) -> None:
        """A recorded row may be one that the stage leaves alone."""
        super()._copy_in(row, lane)
        builder = self._builder
        with cgutils.for_range(builder, self._width) as column:
            place = self._row_of(column.index)
            builder.store(builder.load(self._in_table(row, place)), self._in_memory(place, lane))
        self._record(lane, _INT(0), _INT(0), self._timely)

    def _call_repeat(self, busy: Any) -> Any:
        builder, done = self._builder, super()._call_repeat(busy)
        with cgutils.for_range(builder, busy) as lane:
            step = self._whole(self._clock, lane.index)
            self._record(lane.index, step, _INT(0), self._timely)
            self._record(lane.index, builder.sub(step, _INT(1)), self._timely, self._width)
        return done

    def _record(self, lane: Any, step: Any, first: Any, stop: Any) -> None:
        builder = self._builder
        time = builder.udiv(step, self._every)
        is_due = builder.icmp_unsigned("==", builder.mul(time, self._every), step)
        with builder.if_then(builder.and_(is_due, builder.icmp_unsigned("<", time, self._length))):
            line = builder.add(builder.mul(self._whole(self._rows, lane), self._length), time)
            target = builder.gep(self._target, [builder.mul(line, self._width)])
            with cgutils.for_range(builder, stop, start=first) as column:
                value = builder.load(self._in_memory(self._row_of(column.index), lane))
                builder.store(value, builder.gep(target, [column.index]))

    def _row_of(self, column: Any) -> Any:
        return self._setting(self._builder.add(column, _INT(len(RECORDER))))

    def _setting(self, at: Any) -> Any:
        return self._builder.load(self._builder.gep(self._recorder, [at]))

    def _whole(self, place: Any, lane: Any) -> Any:
        return self._builder.fptosi(self._builder.load(self._in_memory(place, lane)), _INT)
