"""Writes a trace as LLVM's text: functions that work on several lanes at once.

Each row of the lanes' memory is a few vectors. A flag is a vector of integers that are all ones or all zeros.
"""

import struct
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

from ..compilation.simd import FMA, LANES
from .driver import POLL
from .graph import BOOL, Region, Value
from .schedule import Schedule, chain, is_input

_REAL, _WHOLE, _BITS = (f"<{LANES} x {each}>" for each in ("double", "i64", "i1"))
# LLVM's time grows faster than the length of a block.
_BLOCK_LENGTH = 900
_INTRINSICS = {"fma": FMA.removeprefix("llvm."), "abs": "fabs"} | {
    name: name for name in ("sqrt", "floor", "ceil", "trunc", "rint", "copysign")
}
_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq", "ne": "une"}
# After about so many operations, Python gets a turn, so that Ctrl-C or a cancel can arrive.
_POLLING_WORK = 2.0**28
# Steele, Lea and Flood's SplitMix64, with Stafford's mixer. Keys are spaced by another odd number.
COUNT_STEP, KEY_STEP = 0x9E3779B97F4A7C15, 0xD1342543DE82EF95
MIXING_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))


def module_text(schedule: Schedule, lanes: int) -> str:
    """Return two functions of `(memory, tables, busy)`, which work on the first `busy` lanes at least.

    `prepare` computes what no repetition changes. `repeat` makes one, and gives a bit for each lane that is
    done. Both give −1 if Python has raised an exception.
    """
    writers = _Writer(schedule, lanes), _Writer(schedule, lanes)
    functions = writers[0].prepare(), writers[1].repeat()
    attributes = 'attributes #0 = { nounwind "min-legal-vector-width"="512" }'
    return "\n".join([*(writers[0].declarations | writers[1].declarations), *functions, attributes])


class _Writer:
    def __init__(self, schedule: Schedule, lanes: int) -> None:
        self._schedule, self._lanes = schedule, lanes
        self._lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self._names: dict[int, str] = {}
        self._count, self._block, self._block_start = 0, "entry", 0
        # Where the lanes of the present vector start in the first row.
        self._vector = "%memory"
        # For each region that is being skipped over: the block that runs in its place, and its values.
        self._open: list[tuple[Region, str, list[Value]]] = []
        self._loops: list[Value] = []
        self._due = sorted(((schedule.due(row), row) for row in schedule.outputs), reverse=True)

    def prepare(self) -> str:
        def write() -> None:
            for node in self._schedule.constant:
                self._write_node(node)
                self._keep(node)

        return self._function("prepare", self._for_each_vector(write))

    def repeat(self) -> str:
        self._poll(self._schedule.cost)
        for segment, following in pairwise([*self._schedule.segments, []]):
            done = self._for_each_vector(partial(self._write_segment, segment, following))
        return self._function("repeat", done)

    def _function(self, name: str, result: str) -> str:
        head = f"define i64 @{name}(double* noalias %memory, double* %tables, i64 %busy) #0 {{"
        return "\n".join([head, "entry:", *self._lines, f"ret i64 {result}", "stopped:", "ret i64 -1", "}"])

    def _for_each_vector(self, write: Callable[[], str | None]) -> str:
        """Write a loop. Return the bits of all lanes, if its body gives those of one vector."""
        before, name, self._names = self._block, f"vector{self._count}", {}
        self._go_to(name)
        head, lane = len(self._lines), f"%{name}.lane"
        self._vector = self._emit(f"getelementptr double, double* %memory, i64 {lane}")
        bits = self._emit(f"shl i64 {write() or 0}, {lane}")
        bits, following = self._emit(f"or i64 %{name}.bits, {bits}"), self._emit(f"add i64 {lane}, {LANES}")
        self._lines[head:head] = [
            f"{variable} = phi i64 [0, %{before}], [{value}, %{self._block}]"
            for variable, value in ((lane, following), (f"%{name}.bits", bits))
        ]
        self._branch(self._emit(f"icmp slt i64 {following}, %busy"), name, f"{name}.end")
        return bits

    def _write_segment(self, segment: list[Value], following: list[Value]) -> str | None:
        schedule = self._schedule
        for node in segment:
            regions = [each for each in reversed(list(chain(node.region))) if each in schedule.skippable]
            self._leave_regions(regions, node.id)
            self._write_outputs(node.id)
            self._enter_regions(regions)
            self._write_node(node)
        end = following[0].id if following else len(schedule.trace.nodes) + 1
        self._leave_regions([], end if following else end - 1)
        for node in segment:
            self._keep(node)
        done = None if following else self._emit(f"zext i{LANES} {self._bits_of(schedule.done)} to i64")
        self._write_outputs(end)
        return done

    def _keep(self, node: Value) -> None:
        if (row := self._schedule.kept.get(node.id, -1)) >= self._schedule.trace.state_rows:
            self._store(row, 0, self._emit(f"bitcast {self._type(node)} {self._names[node.id]} to {_REAL}"))

    def _write_outputs(self, position: int) -> None:
        """As early as can be, so that few values wait in registers."""
        while self._due and self._due[-1][0] < position and not (self._open or self._loops):
            row = self._due.pop()[1]
            self._store(row, 0, self._operand(self._schedule.outputs[row]))

    def _write_node(self, node: Value) -> None:
        if node.op == "loop":
            self._loops.append(node)
            self._go_to(f"loop{node.id}")
        elif node.op == "repeat":
            self._poll(node.id - (first := self._loops.pop().id))
            goes_on = self._emit(f"icmp ne i{LANES} {self._bits_of(node.args[0])}, 0")
            self._branch(goes_on, f"loop{first}", f"after{node.id}")
        elif node.op == "store":
            row, offset, value, mask = node.args
            self._store(row, offset, self._operand(value), mask)
        else:
            self._names[node.id] = self._operation(node)
            if self._open:
                self._open[-1][2].append(node)
        if len(self._lines) - self._block_start > _BLOCK_LENGTH:
            # This never holds, though LLVM cannot know it.
            self._branch(self._emit("icmp eq double* %tables, null"), "stopped", f"part{node.id}")

    def _poll(self, work: int) -> None:
        address, name = self._address(self._schedule.trace.work_row, pointee="double"), f"poll{self._count}"
        before = self._emit(f"load double, double* {address}")
        total = self._emit(f"fadd double {before}, {work}.0")
        self._lines.append(f"store double {total}, double* {address}")
        self._branch(self._emit(f"fcmp ole double {total}, {_POLLING_WORK}"), f"{name}.end", name)
        self.declarations[f"declare i64 @{POLL}() cold"] = None
        self._lines.append(f"store double 0.0, double* {address}")
        self._branch(
            self._emit(f"icmp ne i64 {self._emit(f'call i64 @{POLL}()')}, 0"), "stopped", f"{name}.end"
        )

    def _enter_regions(self, regions: list[Region]) -> None:
        for region in regions[len(self._open) :]:
            is_skipped = self._emit(f"icmp eq i{LANES} {self._bits_of(region.mask)}, 0")
            self._open.append((region, skipped := f"skip{self._count}", []))
            self._branch(is_skipped, skipped, f"then{self._count}")

    def _leave_regions(self, staying: list[Region], position: int) -> None:
        while self._open and self._open[-1][0] not in staying:
            (region, skipped, values), inside, schedule = self._open.pop(), self._block, self._schedule
            values = [each for each in values if schedule.last_use.get(each.id, 0) >= position]
            self._lines.append(f"br label %{skipped}.end")
            self._start(skipped)
            fallbacks = [
                schedule.fallbacks.get(each.id) if each.region is region else None for each in values
            ]
            others = ["zeroinitializer" if each is None else self._operand(each) for each in fallbacks]
            self._go_to(f"{skipped}.end")
            for value, other in zip(values, others, strict=True):
                incoming = f"[{self._names[value.id]}, %{inside}], [{other}, %{skipped}]"
                self._names[value.id] = self._emit(f"phi {self._type(value)} {incoming}")
            if self._open:
                self._open[-1][2].extend(values)

    def _operation(self, node: Value) -> str:
        op, args = node.op, node.args
        if op == "load":
            return self._load(*args)
        if op == "table" and args[1].is_uniform:
            return self._gather("%tables", self._positions(args[1], 1, [args[0]]) * LANES)
        if op == "table":
            return self._gather("%tables", self._positions(args[1], 1, [args[0]] * LANES))
        if op == "select":
            test, a, b = self._test(args[0]), *map(self._operand, args[1:])
            return self._emit(f"select {_BITS} {test}, {_REAL} {a}, {_REAL} {b}")
        operands = list(map(self._operand, args))
        a, listed = operands[0], ", ".join(operands)
        if op in ("add", "sub", "mul", "div", "neg"):
            return self._emit(f"f{op} {_REAL} {listed}")
        if op in _INTRINSICS:
            return self._call(f"llvm.{_INTRINSICS[op]}.v{LANES}f64", _REAL, operands)
        if op in _COMPARISONS:
            return self._emit(
                f"sext {_BITS} {self._emit(f'fcmp {_COMPARISONS[op]} {_REAL} {listed}')} to {_WHOLE}"
            )
        if op in ("min", "max"):
            test = self._emit(f"fcmp {'olt' if op == 'min' else 'ogt'} {_REAL} {listed}")
            return self._emit(f"select {_BITS} {test}, {_REAL} {a}, {_REAL} {operands[1]}")
        if op in ("and", "or"):
            return self._emit(f"{op} {_WHOLE} {listed}")
        if op == "not":
            return self._emit(f"xor {_WHOLE} {a}, {self._splat('i64', -1)}")
        return a if op == "copy" else self._rare_operation(op, operands)

    def _rare_operation(self, op: str, operands: list[str]) -> str:
        family, _, name = op.partition(".")
        if op == "float32":
            single = f"<{LANES} x float>"
            return self._emit(
                f"fpext {single} {self._emit(f'fptrunc {_REAL} {operands[0]} to {single}')} to {_REAL}"
            )
        if op == "exponent":
            bits = self._emit(f"bitcast {_REAL} {operands[0]} to {_WHOLE}")
            return self._emit(f"bitcast {_WHOLE} {self._with_integer('shl', bits, 52)} to {_REAL}")
        if op in ("log2_floor", "mantissa"):  # Of a positive, normal number.
            bits = self._emit(f"bitcast {_REAL} {operands[0]} to {_WHOLE}")
            if op == "mantissa":
                bits, top, offset = self._with_integer("and", bits, 2**52 - 1), 1023 << 52, 0.0
            else:
                bits, top, offset = self._with_integer("lshr", bits, 52), 1075 << 52, 2.0**52 + 1023
            number = self._emit(f"bitcast {_WHOLE} {self._with_integer('or', bits, top)} to {_REAL}")
            return self._emit(f"fsub {_REAL} {number}, {self._operand(offset)}")
        if family == "libm":
            lanes = ([self._lane(_REAL, each, lane) for each in operands] for lane in range(LANES))
            return self._from_lanes([self._call(name, "double", each) for each in lanes])
        a, b = (
            self._emit(f"freeze {_WHOLE} {self._emit(f'fptosi {_REAL} {each} to {_WHOLE}')}")
            for each in operands
        )
        if family == "integer":
            return self._emit(f"sitofp {_WHOLE} {self._emit(f'{name} {_WHOLE} {a}, {b}')} to {_REAL}")
        key, count = self._with_integer("mul", a, KEY_STEP), self._with_integer("mul", b, COUNT_STEP)
        bits = self._emit(f"add {_WHOLE} {key}, {count}")
        for shift, factor in MIXING_ROUNDS:
            mixed = self._emit(f"xor {_WHOLE} {bits}, {self._with_integer('lshr', bits, shift)}")
            bits = self._with_integer("mul", mixed, factor)
        share = self._emit(f"sitofp {_WHOLE} {self._with_integer('lshr', bits, 11)} to {_REAL}")
        return self._emit(f"fmul {_REAL} {share}, {self._operand(2.0**-53)}")

    def _load(self, row: int, offset: Any) -> str:
        if type(offset) is not Value or offset.is_uniform:
            return self._emit(f"load {_REAL}, {_REAL}* {self._address(row, offset)}, align 8")
        return self._gather(*self._lane_places(row, offset))

    def _store(self, row: int, offset: Any, value: str, mask: Any = True) -> None:
        if mask is not True:
            value = self._emit(
                f"select {_BITS} {self._test(mask)}, {_REAL} {value}, {_REAL} {self._load(row, offset)}"
            )
        if type(offset) is not Value or offset.is_uniform:
            self._lines.append(f"store {_REAL} {value}, {_REAL}* {self._address(row, offset)}, align 8")
            return
        base, positions = self._lane_places(row, offset)
        for lane, position in enumerate(positions):
            address = self._emit(f"getelementptr double, double* {base}, i32 {position}")
            self._lines.append(f"store double {self._lane(_REAL, value, lane)}, double* {address}")

    def _address(self, row: int, offset: Any = 0, pointee: str = _REAL) -> str:
        if type(offset) is Value:
            place = self._positions(offset, self._lanes, [row * self._lanes])[0]
        else:
            place = str((row + int(offset)) * self._lanes)
        address = self._emit(f"getelementptr double, double* {self._vector}, i32 {place}")
        return self._emit(f"bitcast double* {address} to {pointee}*")

    def _lane_places(self, row: int, offset: Value) -> tuple[str, list[str]]:
        firsts = [row * self._lanes + lane for lane in range(LANES)]
        return self._vector, self._positions(offset, self._lanes, firsts)

    def _positions(self, offset: Value, stride: int, firsts: list[int]) -> list[str]:
        narrow = f"<{LANES} x i32>"
        offsets = self._emit(f"fptosi {_REAL} {self._operand(offset)} to {narrow}")
        scaled = (
            self._emit(f"mul i32 {self._lane(narrow, offsets, lane)}, {stride}")
            for lane in range(len(firsts))
        )
        return [self._emit(f"add i32 {each}, {first}") for each, first in zip(scaled, firsts, strict=True)]

    def _gather(self, base: str, positions: list[str]) -> str:
        addresses = [self._emit(f"getelementptr double, double* {base}, i32 {each}") for each in positions]
        return self._from_lanes([self._emit(f"load double, double* {each}") for each in addresses])

    def _lane(self, kind: str, vector: str, lane: int) -> str:
        return self._emit(f"extractelement {kind} {vector}, i32 {lane}")

    def _from_lanes(self, numbers: list[str]) -> str:
        vector = "zeroinitializer"
        for lane, number in enumerate(numbers):
            vector = self._emit(f"insertelement {_REAL} {vector}, double {number}, i32 {lane}")
        return vector

    def _call(self, name: str, kind: str, operands: list[str]) -> str:
        self.declarations[f"declare {kind} @{name}({', '.join([kind] * len(operands))})"] = None
        return self._emit(f"call {kind} @{name}({', '.join(f'{kind} {each}' for each in operands)})")

    def _with_integer(self, op: str, vector: str, number: int) -> str:
        return self._emit(f"{op} {_WHOLE} {vector}, {self._splat('i64', number)}")

    def _test(self, flag: Any) -> str:
        return self._emit(f"icmp slt {_WHOLE} {self._operand(flag)}, zeroinitializer")

    def _bits_of(self, flag: Any) -> str:
        return self._emit(f"bitcast {_BITS} {self._test(flag)} to i{LANES}")

    def _operand(self, value: Any) -> str:
        if is_input(value):
            return self._load(value.args[0], 0)
        if type(value) is Value:
            kept = None if value.id in self._names else self._load(self._schedule.kept[value.id], 0)
            return (
                self._emit(f"bitcast {_REAL} {kept} to {self._type(value)}")
                if kept
                else self._names[value.id]
            )
        if isinstance(value, bool):
            return self._splat("i64", -value)
        return self._splat("double", "0x" + struct.pack(">d", value).hex())

    def _type(self, value: Value) -> str:
        return _WHOLE if value.kind == BOOL else _REAL

    def _splat(self, kind: str, item: Any) -> str:
        return f"<{', '.join([f'{kind} {item}'] * LANES)}>"

    def _emit(self, instruction: str) -> str:
        self._count += 1
        self._lines.append(f"%v{self._count} = {instruction}")
        return f"%v{self._count}"

    def _branch(self, test: str, target: str, otherwise: str) -> None:
        self._lines.append(f"br i1 {test}, label %{target}, label %{otherwise}")
        self._start(otherwise)

    def _go_to(self, block: str) -> str:
        self._lines.append(f"br label %{block}")
        return self._start(block)

    def _start(self, block: str) -> str:
        self._lines.append(f"{block}:")
        self._block, self._block_start = block, len(self._lines)
        return block
