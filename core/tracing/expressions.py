"""Evaluates Python's expressions during a trace."""

import ast
import builtins
import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce
from types import FunctionType
from typing import Any

from .alternatives import Either, has_gaps, narrowed, only_if, pairs_of
from .arrays import View, is_symbolic
from .buffers import Buffer, RetraceError
from .builtin_functions import UnknownText, can_be_indexed, item_at
from .calls import Calls
from .graph import FLOAT, Traced, UntraceableError, Value, both, either, negation
from .loops import MAX_FOR_ROUNDS, is_worth_rolling, roll
from .owners import UNBOUND, Names
from .paths import Forgotten

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "ne",
}


class Scope(Names):
    """The variables of one call, within those of the function that defined it, if that was traced too.

    Attributes:
        nonlocals: The names that it assigns in an outer scope.
        exits: By the type of a `return`, `break` or `continue`: what takes the path there.
    """

    def __init__(
        self, items: dict[str, Any], born: int, function: FunctionType, outer: "Scope | None"
    ) -> None:
        super().__init__(items, born)
        self.function, self.outer = function, outer
        self.nonlocals: set[str] = set()
        self.exits: dict[type, Callable[[Any], BaseException]] = {}

    def chain(self) -> Iterator["Scope"]:
        """Yield it and its outer scopes."""
        yield self
        if self.outer:
            yield from self.outer.chain()


class Closure(Traced):
    """A function that traced code has defined."""

    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self._call(args, keywords)


class Expressions(Calls):
    """Has a method for each type of expression, by its name in `ast`."""

    def closure(self, node: ast.FunctionDef | ast.Lambda, scope: Scope) -> Closure:
        """Return the function that a definition within traced code makes."""
        raise NotImplementedError

    def value(self, node: Any, scope: Scope) -> Any:
        """Return the value of an expression."""
        return getattr(self, f"_{type(node).__name__}")(node, scope)

    def condition(self, node: ast.expr, scope: Scope) -> Any:
        """Return the truth of an expression."""
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(
                node.op, [partial(self.condition, each, scope) for each in node.values]
            )
        return self.truth(self.value(node, scope))

    def variable(self, name: str, scope: Scope) -> Any:
        """Return what a name stands for."""
        for each in scope.chain():
            if (value := each.items.get(name, UNBOUND)) is not UNBOUND:
                if type(value) is Forgotten:
                    self.lessons.add(value.lesson)
                    raise RetraceError
                return narrowed(value)
        function, code = scope.function, scope.function.__code__
        if name in code.co_freevars:
            cell = (function.__closure__ or ())[code.co_freevars.index(name)]
            return self.seen(self.guards.read(getattr, cell, "cell_contents"))
        is_global = name not in code.co_varnames
        if is_global and (value := self.guards.read(_global, function.__globals__, name)) is not UNBOUND:
            return self.seen(value)
        raise NameError(f"name {name!r} is not defined")

    def assign(self, target: Any, value: Any, scope: Scope) -> None:
        """Assign to a name, an attribute, an item, or a tuple of those."""
        if isinstance(target, ast.Name):
            if target.id in scope.nonlocals:
                owners = [each for each in scope.chain() if target.id in each.items and not each.is_finished]
                if not owners:
                    raise UntraceableError("it changes a variable outside the model; keep it in `state`")
                scope = owners[0]
            self.write(scope, target.id, self.seen(value))
        elif isinstance(target, ast.Attribute):
            self.set_attribute(self.value(target.value, scope), target.attr, value)
        elif isinstance(target, ast.Subscript):
            self.set_item(self.value(target.value, scope), self.value(target.slice, scope), value)
        else:
            self._unpack(target.elts, list(self.sequence(value)), scope)

    def sequence(self, value: Any) -> Any:
        """Return something that can be iterated."""
        if has_gaps(value) or (type(value) is Either and type(value := self.call(tuple, value)) is Either):
            raise UntraceableError("the length of a sequence depends on the state")
        return self.used(value)

    def _unpack(self, targets: list[Any], values: list[Any], scope: Scope) -> None:
        for at, target in enumerate(targets):
            if isinstance(target, ast.Starred) and len(values) >= len(targets) - 1:
                stop = len(values) - (len(targets) - at - 1)
                values = [*values[:at], self.adopt(values[at:stop]), *values[stop:]]
                targets = [*targets[:at], target.value, *targets[at + 1 :]]
        if len(values) != len(targets):
            raise ValueError(f"{len(values)} values cannot be unpacked into {len(targets)}")
        for target, value in zip(targets, values, strict=True):
            self.assign(target, value, scope)

    def _values(self, nodes: list[Any], scope: Scope) -> list[Any]:
        values = list[Any]()
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += map(self.seen, self.sequence(self.value(node.value, scope)))
            else:
                values.append(self.value(node, scope))
        return values

    def _short_circuit(self, op: ast.boolop, operands: list[Callable[[], Any]]) -> Any:
        first = operands[0]()
        if len(operands) == 1:
            return first
        sides = (lambda: self._short_circuit(op, operands[1:])), lambda: narrowed(first)
        return self.branch(self.truth(first), *(sides if isinstance(op, ast.And) else sides[::-1]))

    def _compared(self, op: ast.cmpop, a: Any, b: Any) -> Any:
        if isinstance(op, ast.Is | ast.IsNot):
            if type(a) is Value and type(b) is bool:
                raise UntraceableError(
                    "NumPy's flags are never True or False themselves; test them with `if`"
                )
            holds = a is b
        elif not isinstance(op, ast.In | ast.NotIn):
            return self.operate(OPERATORS[type(op)], a, b)
        elif is_symbolic(a) or (is_symbolic(b) and not isinstance(b, dict)):
            matches = (
                both(is_there, self.truth(self.operate("eq", a, each))) for is_there, each in pairs_of(b)
            )
            holds = reduce(either, matches, False)
        else:
            holds = self.call(operator.contains, b, a)
        return negation(holds) if isinstance(op, ast.IsNot | ast.NotIn) else holds

    def _comprehension(self, node: Any, scope: Scope, element: Callable[[Scope], Any]) -> list[Any]:
        inner, found = Scope({}, self.now(), scope.function, scope), list[Any]()

        def loop(depth: int, holds: Any) -> None:
            if depth == len(node.generators):
                found.extend(only_if(holds, [self.branch(holds, lambda: element(inner), lambda: UNBOUND)]))
                return
            generator, first_node = node.generators[depth], len(self.nodes)
            items = self.used(self.value(generator.iter, inner))
            may_roll = holds is True and generator is node.generators[-1] and not generator.ifs
            may_roll = may_roll and can_be_indexed(items)
            for done, (is_there, item) in enumerate(pairs_of(items)):
                is_real = may_roll and done == 1 and type(found[-1]) is Value and found[-1].kind == FLOAT
                if is_real and is_worth_rolling(len(items) - 1, len(self.nodes) - first_node):
                    with suppress(UntraceableError):
                        found.extend(self._rolled_items(generator, items, inner, element)[1:])
                        return
                self.assign(generator.target, item, inner)
                tests = (partial(self.condition, each, inner) for each in generator.ifs)
                passes = self._short_circuit(ast.And(), [partial(both, holds, is_there), *tests])
                if passes is not False:
                    loop(depth + 1, passes)

        loop(0, True)
        inner.is_finished = True
        return self.adopt(found)

    def _rolled_items(self, generator: Any, items: Any, scope: Scope, element: Callable[[Scope], Any]) -> Any:
        """Return an array that a real loop has filled, but for its first item."""
        found = View.of(Buffer.in_memory(self, len(items), float), (len(items),))

        def round_(number: Any) -> Any:
            self.assign(generator.target, item_at(self, items, number + 1), scope)
            found[number + 1] = element(scope)
            return number + 2 < len(items)

        roll(self, generator, scope, round_, MAX_FOR_ROUNDS)
        return found

    def _Attribute(self, node: ast.Attribute, scope: Scope) -> Any:
        return self.attribute(self.value(node.value, scope), node.attr)

    def _BinOp(self, node: ast.BinOp, scope: Scope) -> Any:
        return self.operate(
            OPERATORS[type(node.op)], self.value(node.left, scope), self.value(node.right, scope)
        )

    def _BoolOp(self, node: ast.BoolOp, scope: Scope) -> Any:
        return self._short_circuit(node.op, [partial(self.value, each, scope) for each in node.values])

    def _Call(self, node: ast.Call, scope: Scope) -> Any:
        function, args, keywords = (
            self.value(node.func, scope),
            self._values(node.args, scope),
            dict[str, Any](),
        )
        for keyword in node.keywords:
            value = self.value(keyword.value, scope)
            keywords |= {keyword.arg: value} if keyword.arg else value
        if function is super and not args:
            first = scope.function.__code__.co_varnames[0]
            return super(self.variable("__class__", scope), self.variable(first, scope))
        return self.call(function, *args, **keywords)

    def _Compare(self, node: ast.Compare, scope: Scope) -> Any:
        def rest(left: Any, at: int) -> Any:
            right = self.value(node.comparators[at], scope)
            holds = self.for_either(partial(self._compared, node.ops[at]), left, right)
            if at + 1 == len(node.ops):
                return holds
            return self.branch(self.truth(holds), lambda: rest(right, at + 1), lambda: False)

        return rest(self.value(node.left, scope), 0)

    def _Constant(self, node: ast.Constant, scope: Scope) -> Any:
        return node.value

    def _Dict(self, node: ast.Dict, scope: Scope) -> Any:
        made: dict[Any, Any] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            made |= {self.value(key, scope): self.value(value, scope)} if key else self.value(value, scope)
        return self.adopt(made)

    def _DictComp(self, node: ast.DictComp, scope: Scope) -> Any:
        pairs = self._comprehension(node, scope, lambda inner: self._values([node.key, node.value], inner))
        return self.adopt(dict(self.sequence(pairs)))

    def _FormattedValue(self, node: ast.FormattedValue, scope: Scope) -> str:
        value, form = self.value(node.value, scope), node.format_spec and self.value(node.format_spec, scope)
        if is_symbolic(value) or isinstance(value, Traced | UnknownText):
            return UnknownText("…")
        return f"{{{f'!{chr(node.conversion)}' if node.conversion > 0 else ''}:{form or ''}}}".format(value)

    def _IfExp(self, node: ast.IfExp, scope: Scope) -> Any:
        sides = (partial(self.value, side, scope) for side in (node.body, node.orelse))
        return self.branch(self.condition(node.test, scope), *sides)

    def _JoinedStr(self, node: ast.JoinedStr, scope: Scope) -> str:
        return reduce(operator.add, self._values(node.values, scope), "")

    def _Lambda(self, node: ast.Lambda, scope: Scope) -> Any:
        return self.closure(node, scope)

    def _List(self, node: ast.List, scope: Scope) -> Any:
        return self.adopt(self._values(node.elts, scope))

    def _ListComp(self, node: Any, scope: Scope) -> Any:
        return self._comprehension(node, scope, partial(self.value, node.elt))

    _GeneratorExp = _ListComp

    def _Name(self, node: ast.Name, scope: Scope) -> Any:
        return self.variable(node.id, scope)

    def _NamedExpr(self, node: ast.NamedExpr, scope: Scope) -> Any:
        self.assign(node.target, value := self.value(node.value, scope), scope)
        return value

    def _Set(self, node: ast.Set, scope: Scope) -> Any:
        return frozenset(self._values(node.elts, scope))

    def _SetComp(self, node: ast.SetComp, scope: Scope) -> Any:
        return frozenset(self.sequence(self._ListComp(node, scope)))

    def _Slice(self, node: ast.Slice, scope: Scope) -> slice:
        return slice(*(end and self.value(end, scope) for end in (node.lower, node.upper, node.step)))

    def _Subscript(self, node: ast.Subscript, scope: Scope) -> Any:
        return self.item(self.value(node.value, scope), self.value(node.slice, scope))

    def _Tuple(self, node: ast.Tuple, scope: Scope) -> Any:
        return tuple(self._values(node.elts, scope))

    def _UnaryOp(self, node: ast.UnaryOp, scope: Scope) -> Any:
        if isinstance(node.op, ast.Not):
            return negation(self.condition(node.operand, scope))
        value = self.value(node.operand, scope)
        if isinstance(
            node.op, ast.Invert
        ):  # A comparison is a flag of NumPy's if it holds part of the state.
            return not value if type(value) is bool else self.operate("invert", value)
        return self.operate("neg" if isinstance(node.op, ast.USub) else "pos", value)


def _global(known: dict[str, Any], name: str) -> Any:
    return known[name] if name in known else vars(builtins).get(name, UNBOUND)
