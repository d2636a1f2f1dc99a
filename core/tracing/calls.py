"""What calling a function, reading an attribute and indexing mean during a trace."""

import operator
import random
import statistics
import sys
from collections.abc import Callable, Iterator, Mapping
from enum import EnumType
from functools import cached_property, partial
from inspect import getattr_static
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from numba.extending import is_jitted

from ..registry import is_ours
from ..stamps import is_installed
from .alternatives import Either, decided, has_gaps, narrowed, pairs_of
from .arrays import Arithmetic, Array, Selection, is_symbolic, items_of
from .builtin_functions import BUILTINS, call_math
from .graph import BOOL, Traced, UntraceableError, Value, as_kind, is_scalar
from .guards import Guards, is_data
from .indices import checked_index
from .numpy_calls import REDUCTIONS, call_with_arrays
from .owners import UNBOUND, is_unchanged, new_owner
from .paths import PathEnd, Trace
from .scalars import UFUNCS

# These modules' functions only pass their arguments around, so they can take the trace's own arrays.
_STRUCTURAL = {
    "builtins",
    "collections",
    "copy",
    "dataclasses",
    "functools",
    "heapq",
    "itertools",
    "operator",
}
_NUMERIC = {"numpy", "scipy", "math"}
_IMPURE = (open, input, eval, exec, globals, vars, np.load, np.loadtxt, np.genfromtxt, np.fromfile)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_STATISTICS = {"mean": np.mean, "fmean": np.mean, "median": np.median, "pstdev": np.std, "pvariance": np.var}
# What works on a list whether or not its items are present.
_IGNORE_GAPS = {"add", "iadd", "append", "extend", "clear", "copy", "list"}
_REFLECTED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}


class Calls(Trace):
    """A trace that can call any function. A subclass interprets those that are written in Python.

    Args:
        lane_constants: By an object's id, the row and the kind of each attribute that lanes do not share.
    """

    def __init__(self, rows: int, lessons: set[Any], lane_constants: Mapping[int, Mapping[str, Any]]) -> None:
        super().__init__(rows, lessons)
        self.guards, self._lane_constants = Guards(), lane_constants
        self._constants: dict[int, tuple[np.ndarray, Array]] = {}
        self.proxies: dict[int, Any] = {}
        self.lacks_source = False

    def interpret(self, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Trace a call of a Python function."""
        raise NotImplementedError

    def seen(self, value: Any) -> Any:
        """Return a value as traced code gets it."""
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
            return narrowed(value)
        if id(value) not in self._constants:
            self._constants[id(value)] = value, self.constant(value)
        return self._constants[id(value)][1]

    def used(self, value: Any) -> Any:
        """Note that an operator, an index or a loop is about to look into an object."""
        if not (is_data(value) or isinstance(value, Value | Traced | Iterator) or self.is_adopted(value)):
            self.guards.are_complete = False
        return value

    def for_either(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a function on a path of its own for each object that an `Either` among its arguments is."""

        def with_side(at: int, side: Any) -> Any:
            try:
                return self.for_either(function, *args[:at], side, *args[at + 1 :])
            except (AttributeError, TypeError) as error:
                if side is not None:
                    raise
                self.fail(True, error)  # No episode need take this path.
                raise PathEnd from None

        for at, each in enumerate(args):
            if type(each) is Either:
                sides = (partial(with_side, at, side) for side in (each.first, each.second))
                return self.branch(each.condition, *sides)
        return function(*args)

    def truth(self, value: Any) -> Any:
        """Return a flag or a value for `bool(value)`."""
        if is_scalar(value):
            return as_kind(value, BOOL)
        may_be_false = (
            type(value) is Either or hasattr(type(value), "__bool__") or hasattr(type(value), "__len__")
        )
        return self.call(bool, value) if may_be_false else True

    def operate(self, name: str, *operands: Any) -> Any:
        """Return the result of the operator of that name in the module `operator`."""
        function = getattr(operator, f"__{name}__")
        if any(isinstance(each, Arithmetic) for each in operands) and not any(map(self.is_adopted, operands)):
            return self.for_either(function, *operands)
        if not all(map(is_scalar, operands)):
            return self.call(function, *operands)
        try:
            result = function(*operands)
        except (ZeroDivisionError, OverflowError):
            result = 0j
        # As for the state's own numbers, which give NaN or an infinity.
        return function(np.float64(operands[0]), *operands[1:]) if type(result) is complex else result

    def attribute(self, holder: Any, name: str) -> Any:
        """Return `holder.name`."""
        if type(holder) is Either:
            return self.for_either(self.attribute, holder, name)
        own = self._lane_constants.get(id(holder), {})
        if name in own:
            return as_kind(self.input(own[name][0]), own[name][1])
        if not isinstance(holder, Traced | Value) and self._holds_state(holder):
            member = getattr_static(type(holder), name, None)
            if isinstance(member, property | cached_property):
                return self.call(member.fget if isinstance(member, property) else member.func, holder)
        if isinstance(holder, Traced | Value | super) or is_data(holder) or self.is_adopted(holder):
            return self.seen(getattr(holder, name))
        return self.seen(self.guards.read(getattr, holder, name))

    def set_attribute(self, holder: Any, name: str, value: Any) -> None:
        """Do `holder.name = value`."""
        if type(holder) is Either:
            self.for_either(lambda each: self.set_attribute(each, name, value), holder)
        elif isinstance(holder, Traced):
            setattr(holder, name, value)
        elif isinstance(member := getattr_static(type(holder), name, None), property) and member.fset:
            self.call(member.fset, holder, value)
        else:
            self.write(self.owner_of(holder), name, value)

    def item(self, holder: Any, key: Any) -> Any:
        """Return `holder[key]`."""
        if Either in (type(holder), type(key)):
            return self.for_either(self.item, holder, key)
        if isinstance(holder, type(np.r_) | type(np.c_)):
            return call_with_arrays(self, holder.__getitem__, (key,), {})
        if isinstance(holder, Traced):
            return holder[key]  # type: ignore[index]
        if has_gaps(holder) or not isinstance(holder, Mapping | list | tuple | range):
            return self.call(operator.getitem, holder, key)
        if type(key) is not Value:
            found = self.used(holder)[key]
            return self.adopt(found) if isinstance(key, slice) else self.seen(found)
        if isinstance(holder, Mapping):
            is_known = self.call(any, [key == each for each in self.used(holder)])
            self.fail(~is_known, KeyError("the key is not in the dict"))
            keys, items = list(holder), list(map(self.seen, holder.values()))
        elif all(map(is_scalar, holder)):
            return self.call(np.array, list(holder))[key]
        else:
            keys, items, key = (
                list(range(len(holder))),
                list(map(self.seen, holder)),
                checked_index(key, len(holder)),
            )
        chosen = items[0]
        for each, item in zip(keys[1:], items[1:], strict=True):
            chosen = self.merged(key == each, item, chosen)
        return chosen

    def set_item(self, holder: Any, key: Any, value: Any) -> None:
        """Do `holder[key] = value`."""
        if Either in (type(holder), type(key)):
            self.for_either(lambda holder, key: self.set_item(holder, key, value), holder, key)
        elif isinstance(holder, Traced):
            operator.setitem(holder, key, value)  # type: ignore[call-overload]
        elif isinstance(holder, dict):
            self.write(self.owner_of(holder), key, value)
        elif isinstance(holder, list) and type(key) is Value and not has_gaps(holder):
            index = checked_index(key, len(holder))
            items = [self.merged(index == at, value, old) for at, old in enumerate(holder)]
            self.write(self.owner_of(holder), None, tuple(items))
        else:
            self.call(operator.setitem, holder, key, value)

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        """Return `function(*args, **keywords)`."""
        if type(function) is Either:
            return self.for_either(lambda each: self.call(each, *args, **keywords), function)
        holder = getattr(function, "__self__", None)
        if holder is self or isinstance(function, Traced) or isinstance(holder, Traced | Value):
            result = function(*args, **keywords)
            return self.adopt(result) if getattr(function, "__name__", "") == "tolist" else result
        if type(function) is partial:
            return self.call(function.func, *function.args, *args, **function.keywords | keywords)
        function = function.py_func if is_jitted(function) else function
        if isinstance(function, type) and function.__new__ is object.__new__:
            if self._is_interpreted(function.__init__, args, keywords):  # type: ignore[misc]
                self.call(function.__init__, made := self.adopt(object.__new__(function)), *args, **keywords)  # type: ignore[misc]
                return made
        elif type(function) is MethodType:
            if self._is_interpreted(function.__func__, (holder, *args), keywords):
                return self.interpret(function.__func__, (holder, *args), keywords)
        elif self._is_interpreted(function, args, keywords):
            return self.interpret(function, args, keywords)
        elif self._is_interpreted(method := type(function).__call__, (function, *args), keywords):
            return self.interpret(method, (function, *args), keywords)
        return self.for_either(lambda *args: self._call_library(function, args, keywords), *args)

    def _call_library(self, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        holder, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
        if type(function) is np.ufunc and not keywords and all(map(is_scalar, args)):
            return (UFUNCS[name] if Value in map(type, args) and name in UFUNCS else function)(*args)
        if hasattr(function, "takes_values"):
            return function(*args, **keywords)
        if function is getattr or function is setattr:
            return self._by_name(function, *args)
        is_unseeded = function in (np.random.default_rng, *_GENERATORS) and not (args or keywords)
        if is_unseeded or (isinstance(holder, _GENERATORS) and not self.is_adopted(holder)):
            raise UntraceableError("it must draw from `s.rng`, which follows the seed")
        package = _package_of(function)
        if package in ("builtins", "operator") and (holder is None or isinstance(holder, ModuleType)):
            for method, operands in self._special_methods(name.strip("_"), args):
                if (result := self.call(method, *operands)) is not NotImplemented:
                    return result
            if function in BUILTINS:
                # Those ask only for the class.
                given = args if function in (isinstance, type, print) else map(self.used, args)
                if (result := BUILTINS[function](self, *given, **keywords)) is not NotImplemented:
                    return result
        if function is getattr(statistics, name, None) and name in _STATISTICS and is_symbolic(args):
            return self.call(_STATISTICS[name], *args, **keywords)
        if isinstance(holder, Mapping) and name == "get" and type(args[0]) is Value:
            is_known = self.call(any, [args[0] == each for each in holder])
            return self.branch(is_known, lambda: self.item(holder, args[0]), lambda: (*args, None)[1])
        if isinstance(function, EnumType) and is_symbolic(args):
            return self.item({each.value: each for each in function}, args[0])  # type: ignore[var-annotated]
        if has_gaps(holder) and name not in _IGNORE_GAPS:
            raise UntraceableError(
                "the length of this list depends on the state; use an array of a fixed size"
            )
        is_pure = package in _STRUCTURAL | _NUMERIC and not any(function is each for each in _IMPURE)
        if not (is_pure or isinstance(function, type)):
            self.guards.are_complete = False
        elif not (holder is None or isinstance(holder, ModuleType | np.ufunc | type)):
            self.used(holder)
        if args and has_gaps(args[0]) and package == "numpy" and (function in REDUCTIONS or name == "array"):
            flags, items = zip(*pairs_of(args[0]), strict=True)
            args = (Selection(self, items_of(items), items_of(flags)), *args[1:])
        args = tuple(map(self._as_argument, args))

        def run() -> Any:
            plain = args if name in _IGNORE_GAPS and package != "numpy" else tuple(map(decided, args))
            return self.noting_changes(
                [holder, *plain], partial(self._run_library, function, package, plain, keywords)
            )

        return self.explored(run)

    def _run_library(
        self, function: Any, package: str, args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        if package == "math":
            return call_math(function, args, keywords)
        if package in _NUMERIC or not (package in _STRUCTURAL or isinstance(function, type)):
            made = call_with_arrays(self, function, args, dict(keywords))
            return self.adopt(made) if function is np.random.default_rng else made
        made, name = function(*args, **keywords), getattr(function, "__name__", "")
        is_new = isinstance(function, type) or name in ("copy", "deepcopy", "replace", "add", "mul", "or_")
        return self.adopt(made) if is_new and not isinstance(made, Traced | Value | type) else self.seen(made)

    def noting_changes(self, given: list[Any], run: Callable[[], Any]) -> Any:
        """Run code that may change the lists, dicts and objects that it gets, so that this can be undone."""
        watched = [each for each in given if isinstance(each, list | dict | set) or self.is_adopted(each)]
        owners = [new_owner(each, 0) for each in watched]
        befores, result = [owner.contents() for owner in owners], run()
        for changed, owner, before in zip(watched, owners, befores, strict=True):
            after = owner.contents()
            keys = [
                key
                for key in before | after
                if not is_unchanged(before.get(key, UNBOUND), after.get(key, UNBOUND))
            ]
            for key in keys:
                owner.set(key, before.get(key, UNBOUND))
            for key in keys:
                self.write(self.owner_of(changed), key, after.get(key, UNBOUND))
        return result

    def _special_methods(self, name: str, args: tuple[Any, ...]) -> Iterator[tuple[Any, tuple[Any, ...]]]:
        """Yield the methods that users' classes have for an operator or a builtin, in Python's order."""
        plain = name[1:] if name[0] == "i" and hasattr(operator, f"__{name[1:]}__") else name
        tries = [(name, args), (plain, args)] if args else []
        tries += [(_REFLECTED.get(plain, f"r{plain}"), args[::-1])] * (len(args) == 2)
        for special, operands in tries:
            if not isinstance(operands[0], Traced | Value):
                method = getattr(type(operands[0]), f"__{special}__", None)
                if self._is_interpreted(method, operands, {}) and self._holds_state(args):
                    yield method, operands

    def _as_argument(self, value: Any) -> Any:
        """A function that a library calls back is traced too."""
        if isinstance(value, type | np.dtype):
            return value
        return (
            partial(self.call, value) if callable(value) and not self.is_adopted(value) else self.used(value)
        )

    def _by_name(self, function: Any, holder: Any, name: str, *value: Any) -> Any:
        if function is setattr:
            return self.set_attribute(holder, name, *value)
        if value and not self.guards.read(lambda holder, key: hasattr(holder, key[0]), holder, (name,)):
            return value[0]
        return self.attribute(holder, name)

    def _is_interpreted(self, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
        if not isinstance(function, FunctionType) or hasattr(function, "takes_values"):
            return False
        module = str(function.__globals__.get("__name__"))
        package = module.partition(".")[0]
        if package in _NUMERIC or (package in sys.stdlib_module_names and is_installed(module)):
            return False
        # Python itself can run a library's code on constants.
        return is_ours(module) or not is_installed(module) or self._holds_state([*args, *keywords.values()])

    def _holds_state(self, value: Any) -> bool:
        if isinstance(value, list | tuple | dict):
            return any(map(self._holds_state, value.values() if isinstance(value, dict) else value))
        if isinstance(value, Array):
            return is_symbolic(value)
        return (
            isinstance(value, Value | Traced)
            or self.is_adopted(value)
            or bool(self._lane_constants.get(id(value)))
        )


def _package_of(function: Any) -> str:
    holder = getattr(function, "__self__", None)
    home = getattr(function, "__module__", None) or type(function if holder is None else holder).__module__
    return str(home).partition(".")[0].lstrip("_")
