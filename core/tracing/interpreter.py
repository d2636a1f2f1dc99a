"""Runs Python's statements during a trace, so that an `if` or a loop may depend on the state."""

import ast
import importlib
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, reduce
from itertools import count
from types import FunctionType
from typing import Any

from ..registry import is_ours
from .alternatives import pairs_of
from .buffers import RetraceError
from .builtin_functions import SymbolicRange, can_be_indexed, item_at
from .expressions import OPERATORS, Closure, Expressions, Scope
from .graph import UntraceableError, Value, both, either
from .loops import MAX_FOR_ROUNDS, MAX_UNROLLED, MAX_UNROLLED_ROUNDS, MAX_WHILE_ROUNDS, is_worth_rolling, roll
from .paths import Join, PathEnd
from .source import TOTAL, Definition, binder_of, definition_of, summing_loop
from .without_source import run_without_source

# Variables of a compiled loop: which `break` or `return` has left it, if any, and the value returned.
_EXIT, _RETURNED = "(exit)", "(returned)"


class Interpreter(Expressions):
    """Has a method for each type of statement, by its name in `ast`."""

    def interpret(self, function: FunctionType, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if (node := definition_of(function)) is None:
            self.place = function.__code__.co_filename, function.__code__.co_firstlineno
            return run_without_source(self, function, args, keywords)
        return self._call(
            node, function, None, function.__defaults__, function.__kwdefaults__, args, keywords
        )

    def closure(self, node: Definition, scope: Scope) -> Closure:
        parameters = node.args
        pairs = zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)
        named = {parameter.arg: self.value(default, scope) for parameter, default in pairs if default}
        defaults = tuple(self.value(each, scope) for each in parameters.defaults)
        return Closure(partial(self._call, node, scope.function, scope, defaults, named))

    def _call(
        self,
        node: Definition,
        function: FunctionType,
        outer: Scope | None,
        defaults: Any,
        keyword_defaults: Any,
        args: tuple[Any, ...],
        keywords: dict[str, Any],
    ) -> Any:
        bind = FunctionType(binder_of(node), {}, None, defaults)
        bind.__kwdefaults__, bind.__qualname__ = keyword_defaults, getattr(node, "name", "lambda")
        given = {name: self.seen(value) for name, value in bind(*args, **keywords).items()}
        scope, place, site = Scope(given, self.now(), function, outer), self.place, self.site

        def run(returned: Join) -> Any:
            scope.exits[ast.Return] = returned.arrive
            try:
                if isinstance(node, ast.FunctionDef):
                    return self._run(node.body, scope)
                self._arrive_at(node, scope)
                return self.value(node.body, scope)
            finally:
                scope.is_finished, self.site = True, site

        self.site = (site, node)
        result = self.joined(run)
        self.place = place
        return result

    def _arrive_at(self, node: Any, scope: Scope) -> None:
        self.site = (self.site[0], node)
        if not is_ours(scope.function.__module__ or ""):
            self.place = scope.function.__code__.co_filename, node.lineno

    def _run(self, statements: list[ast.stmt], scope: Scope) -> None:
        for statement in statements:
            self._arrive_at(statement, scope)
            getattr(self, f"_{type(statement).__name__}")(statement, scope)

    def _For(self, node: ast.For, scope: Scope) -> None:
        items = self.value(node.iter, scope)

        def rolled(done: int, item: Callable[[Any], Any], exists: Callable[[Any], Any]) -> None:
            def round_(number: Any, body: Callable[[], None]) -> Any:
                self.assign(node.target, item(done + number), scope)
                body()
                return exists(done + number + 1)

            self.branch(exists(done), lambda: self._roll(node, scope, round_, MAX_FOR_ROUNDS), lambda: None)

        def unrolled(item: Any, done: int) -> None:
            self.assign(node.target, item, scope)
            self._round(node, scope, done)

        def rounds() -> None:
            if isinstance(items, SymbolicRange):
                start, stop, step = items.start, items.stop, items.step
                return rolled(
                    0, lambda at: start + at * step, lambda at: (start + at * step - stop) * step < 0
                )
            may_roll, first_node = can_be_indexed(items), len(self.nodes)
            for done, (is_there, item) in enumerate(pairs_of(self.used(items))):
                if (
                    may_roll
                    and done
                    and is_worth_rolling(len(items) - done, (len(self.nodes) - first_node) / done)
                ):
                    try:
                        return rolled(done, partial(item_at, self, items), lambda at: at < len(items))
                    except UntraceableError:
                        may_roll = False
                self.branch(is_there, partial(unrolled, item, done), lambda: None)
            return None

        self._loop(node, scope, rounds)

    def _While(self, node: ast.While, scope: Scope) -> None:
        def round_(number: Any, body: Callable[[], None]) -> Any:
            body()
            self._arrive_at(node, scope)
            return self.condition(node.test, scope)

        def rounds() -> None:
            depth, first_node, may_roll = len(self.path), len(self.nodes), True
            rolled = partial(self._roll, node, scope, round_, MAX_WHILE_ROUNDS)
            for done in count():
                self._arrive_at(node, scope)
                if type(holds := self.condition(node.test, scope)) is Value or not holds:
                    return self.branch(holds, rolled, lambda: None)
                # A path that has narrowed shows a `break` that depends on the state.
                if may_roll and (
                    len(self.path) > depth or max(done, len(self.nodes) - first_node) > MAX_UNROLLED
                ):
                    try:
                        return rolled()
                    except UntraceableError:
                        if node.test.__class__ is ast.Constant and len(self.path) > depth:
                            raise
                        may_roll = False
                self._round(node, scope, done)
            return None

        self._loop(node, scope, rounds)

    def _loop(self, node: ast.For | ast.While, scope: Scope, rounds: Callable[[], None]) -> None:
        outer = scope.exits

        def run(left: Join) -> None:
            scope.exits = outer | {ast.Break: left.arrive}
            try:
                rounds()
            finally:
                scope.exits = outer
            self._run(node.orelse, scope)

        self.joined(run)

    def _round(self, node: ast.For | ast.While, scope: Scope, done: int = 0) -> None:
        if done > MAX_UNROLLED_ROUNDS:
            raise UntraceableError(f"this loop has not ended after {MAX_UNROLLED_ROUNDS:,} rounds")

        def run(ended: Join) -> None:
            scope.exits[ast.Continue] = ended.arrive
            self._run(node.body, scope)

        self.joined(run)

    def _roll(self, node: ast.For | ast.While, scope: Scope, round_: Callable[..., Any], limit: int) -> None:
        """Compile the rest of a loop as a loop. A path that leaves it early does so after its end."""
        outer, exits = scope.exits, list[tuple[type, bool]]()
        self.lessons.update([(node, _EXIT), (node, _RETURNED)])

        def run(number: Any, ended: Join) -> Any:
            def leave(kind: type, value: Any) -> BaseException:
                if kind is ast.Return or node.orelse:
                    if (exit_ := (kind, value is not None)) not in exits:
                        exits.append(exit_)
                    self.write(scope, _EXIT, exits.index(exit_))
                if value is not None:
                    self.write(scope, _RETURNED, value)
                return ended.arrive(False)

            scope.exits = {kind: partial(leave, kind) for kind in (ast.Break, ast.Return)}
            try:
                return round_(number, lambda: self._round(node, scope))
            finally:
                scope.exits = outer

        def leave_by(kind: type, has_value: bool) -> None:
            raise outer[kind](scope.items[_RETURNED] if has_value else None)

        self.write(scope, _EXIT, -1)
        roll(self, node, scope, lambda number: self.joined(partial(run, number)), limit)
        taken = scope.items[_EXIT]
        self.write(scope, _EXIT, -1)  # For a loop around this one.
        for number, exit_ in enumerate(exits):
            self.branch(taken == number, partial(leave_by, *exit_), lambda: None)

    def _AnnAssign(self, node: ast.AnnAssign, scope: Scope) -> None:
        if node.value:
            self.assign(node.target, self.value(node.value, scope), scope)

    def _Assert(self, node: ast.Assert, scope: Scope) -> None:
        def fail() -> None:
            raise AssertionError(*([self.value(node.msg, scope)] if node.msg else []))

        self.branch(self.condition(node.test, scope), lambda: None, fail)

    def _Assign(self, node: ast.Assign, scope: Scope) -> None:
        value = self.value(node.value, scope)
        for target in node.targets:
            self.assign(target, value, scope)

    def _AugAssign(self, node: ast.AugAssign, scope: Scope) -> None:
        target: Any = node.target
        if isinstance(target, ast.Name):
            old, assign = self.variable(target.id, scope), partial(self.assign, target, scope=scope)
        elif isinstance(target, ast.Attribute):
            holder = self.value(target.value, scope)
            old, assign = (
                self.attribute(holder, target.attr),
                partial(self.set_attribute, holder, target.attr),
            )
        else:
            holder, key = self.value(target.value, scope), self.value(target.slice, scope)
            old, assign = self.item(holder, key), partial(self.set_item, holder, key)
        assign(self.operate(f"i{OPERATORS[type(node.op)]}", old, self.value(node.value, scope)))

    def _Break(self, node: ast.stmt, scope: Scope) -> None:
        raise scope.exits[type(node)](None)

    _Continue = _Break

    def _Call(self, node: ast.Call, scope: Scope) -> Any:
        is_sum = isinstance(node.func, ast.Name) and self.variable(node.func.id, scope) is sum
        if (
            not (is_sum and len(node.args) == 1 and isinstance(node.args[0], ast.GeneratorExp | ast.ListComp))
            or node.keywords
        ):
            return super()._Call(node, scope)
        # As statements, its loops may be long, or depend on the state.
        inner, site = Scope({TOTAL: 0}, self.now(), scope.function, scope), self.site
        self._run([summing_loop(node.args[0])], inner)
        total, inner.is_finished, self.site = self.variable(TOTAL, inner), True, site
        return total

    def _Match(self, node: ast.Match, scope: Scope) -> None:
        subject = self.value(node.subject, scope)

        def try_cases(cases: list[ast.match_case]) -> None:
            if cases:
                guard = cases[0].guard
                holds = self._matches(cases[0].pattern, subject, scope)
                holds = self.branch(holds, lambda: not guard or self.condition(guard, scope), lambda: False)
                self.branch(holds, partial(self._run, cases[0].body, scope), partial(try_cases, cases[1:]))

        try_cases(node.cases)

    def _matches(self, pattern: Any, subject: Any, scope: Scope) -> Any:
        match pattern:
            case ast.MatchValue(value):
                return self.truth(self.operate("eq", subject, self.value(value, scope)))
            case ast.MatchSingleton(value):
                return self.for_either(partial(self._compared, ast.Is()), subject, value)
            case ast.MatchOr(patterns):
                return reduce(either, [self._matches(each, subject, scope) for each in patterns])
            case ast.MatchAs(None, name):
                self.write(scope, name, subject)
                return True
            case ast.MatchSequence(patterns) if isinstance(subject, tuple) and len(subject) == len(patterns):
                return reduce(both, map(partial(self._matches, scope=scope), patterns, subject), True)
        raise UntraceableError("this pattern cannot be compiled; use `if`")

    def _Expr(self, node: ast.Expr, scope: Scope) -> None:
        self.value(node.value, scope)

    def _FunctionDef(self, node: ast.FunctionDef, scope: Scope) -> None:
        function: Any = self.closure(node, scope)
        for decorator in reversed(node.decorator_list):
            function = self.call(self.value(decorator, scope), function)
        self.write(scope, node.name, function)

    def _If(self, node: ast.If, scope: Scope) -> None:
        sides = (partial(self._run, side, scope) for side in (node.body, node.orelse))
        self.branch(self.condition(node.test, scope), *sides)

    def _Import(self, node: ast.Import, scope: Scope) -> None:
        for each in node.names:
            module = importlib.import_module(each.name)
            self.write(
                scope,
                each.asname or each.name.partition(".")[0],
                module if each.asname else __import__(each.name),
            )

    def _ImportFrom(self, node: ast.ImportFrom, scope: Scope) -> None:
        names = [each.name for each in node.names]
        module = __import__(node.module or "", scope.function.__globals__, None, names, node.level)
        for each in node.names:
            self.write(scope, each.asname or each.name, self.attribute(module, each.name))

    def _Nonlocal(self, node: ast.Nonlocal, scope: Scope) -> None:
        scope.nonlocals.update(node.names)

    def _Pass(self, node: ast.Pass, scope: Scope) -> None:
        pass

    def _Raise(self, node: ast.Raise, scope: Scope) -> None:
        error = self.value(node.exc, scope) if node.exc else RuntimeError("it raised an error again")
        self.fail(True, error() if isinstance(error, type) else error)
        raise PathEnd

    def _Return(self, node: ast.Return, scope: Scope) -> None:
        raise scope.exits[ast.Return](node.value and self.value(node.value, scope))

    def _Try(self, node: ast.Try, scope: Scope) -> None:
        """Only what is raised on every path can be caught. Arithmetic on the state raises nothing."""
        failures, depth = len(self.failures), len(self.path)
        if node.finalbody:
            raise UntraceableError("`finally` cannot be compiled")
        try:
            self._run(node.body, scope)
        except (UntraceableError, RetraceError):
            raise
        except Exception as error:
            handlers = [
                each
                for each in node.handlers
                if not each.type or isinstance(error, self.value(each.type, scope))
            ]
            if not handlers or len(self.path) != depth:
                raise
            self.write(scope, handlers[0].name, error)
            return self._run(handlers[0].body, scope)
        finally:
            if len(self.failures) > failures:
                raise UntraceableError("an error that depends on the state cannot be caught; test with `if`")
        return self._run(node.orelse, scope)

    def _With(self, node: ast.With, scope: Scope) -> None:
        with ExitStack() as entered:
            for item in node.items:
                value = entered.enter_context(self.value(item.context_expr, scope))
                if item.optional_vars:
                    self.assign(item.optional_vars, value, scope)
            self._run(node.body, scope)
