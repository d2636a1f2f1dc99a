"""Makes fields of the plain defaults in a model's class."""

import inspect
from contextlib import suppress
from functools import cached_property, reduce
from operator import or_
from types import FunctionType, GenericAlias, ModuleType
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field
from pydantic._internal._model_construction import ModelMetaclass
from pydantic.fields import FieldInfo

from ...core.errors import InputError
from ...core.registry import is_ours
from ...core.stamps import is_installed
from ...core.tracing.source import names_in
from ..network_tools import NetworkTools
from .gait import SCORE, Gait

# The paper's time constants, in steps.
TIME_CONSTANTS = {"min_time_constant": 5, "max_time_constant": 100}


class DeclaringFields(ModelMetaclass):
    """Lets a constant be written as `gravity = 9.8`, and a field keep its limits under a new default."""

    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any], **options: Any) -> Any:
        fields = {
            key: field for base in bases[::-1] for key, field in getattr(base, "model_fields", {}).items()
        }
        hints = _annotations(body)
        if "dt" in fields and isinstance(
            dt := getattr(body.get("dt"), "default", body.get("dt")), int | float
        ):
            for key, steps in TIME_CONSTANTS.items():
                if fields[key].default == steps * fields["dt"].default:
                    body.setdefault(key, steps * dt)
        tools = _add_tools(body, hints, bases, fields)
        if isinstance(body.get("gait"), Gait):
            body.setdefault("score", fields.setdefault("score", SCORE).default)
        for key, value in list(body.items()):
            if key[0] == "_" or key in ("kind", "model_config") or hasattr(value, "__get__"):
                continue
            if key in fields and not isinstance(value, FieldInfo):
                old = fields[key]
                limits = (*old.metadata, Field(description=old.description))
                hints[key] = Annotated[(hints.get(key, old.annotation), *limits)]
            elif any(key in getattr(base, "__class_vars__", ()) for base in bases):
                hints[key] = ClassVar[Any]
            elif key not in hints:
                hints[key] = (
                    _type_of(value.default if isinstance(value, FieldInfo) else value) or ClassVar[Any]
                )
        body, hints["network_tools"] = body | {"network_tools": tools}, ClassVar[Any]
        return super().__new__(cls, name, bases, body | {"__annotations__": hints}, **options)

    def __setattr__(cls, name: str, value: Any) -> None:
        if name in vars(cls).get("__pydantic_fields__", ()):
            remedy = f"give it as {cls.__name__}({name}=...), or define the class again"
            raise InputError(name, f"a constant cannot be set on its class; {remedy}")
        super().__setattr__(name, value)


def _add_tools(
    body: dict[str, Any], hints: dict[str, Any], bases: Any, fields: dict[str, Any]
) -> frozenset[str]:
    """Give a user's class the fields of `NetworkTools`, and return those that it has.

    It keeps for itself any such name that it defines, but for a plain default that its code never reads.
    """
    if is_ours(body["__module__"]):
        return frozenset()
    classes = [each for base in bases for each in base.__mro__ if each not in NetworkTools.__mro__]
    parents = [vars(each) for each in classes if not is_ours(each.__module__)]
    read = _names_read([member for each in (body, *parents) for member in each.values()])
    body["__written__"] = {*body, *hints}
    inherited, tools = {name for base in bases for name in getattr(base, "network_tools", ())}, set()
    for name, field in NetworkTools.model_fields.items():
        owner = next((each for each in (body, *parents) if name in each.get("__written__", each)), None)
        if owner is body and (name in read or not _fits(name, body.get(name, ...))):
            fields.pop(name, None)
            if hasattr(body.get(name), "__get__"):
                hints[name] = ClassVar[Any]
        elif owner and "__written__" not in owner:  # A plain class, which is mixed in.
            hints[name] = ClassVar[Any]
        elif name in inherited:
            tools |= set() if owner and name in read else {name}
        elif name not in fields and not any(hasattr(base, name) for base in bases):
            tools.add(name)
            fields[name], hints[name] = field, field.annotation
            body.setdefault(name, field.default)
    return frozenset(tools)


def _names_read(members: list[Any]) -> set[str]:
    """Return the names in these methods and properties, and in the helpers that they name."""
    names, seen = set(), set()
    while members:
        member = members.pop()
        if isinstance(member, property | cached_property | staticmethod | classmethod):
            members += [getattr(member, key, None) for key in ("fget", "func", "__func__")]
        elif isinstance(member, FunctionType) and member not in seen and not is_ours(member.__module__ or ""):
            seen.add(member)
            names |= (own := set(names_in(member.__code__)))
            named = [member.__globals__.get(name) for name in own]
            named += [vars(each).get(name) for each in named if isinstance(each, ModuleType) for name in own]
            members += [each for each in named if isinstance(each, FunctionType) and _is_helper(each, member)]
            members.append(vars(member).get("__wrapped__"))
    return names


def _is_helper(function: FunctionType, caller: FunctionType) -> bool:
    theirs, own = str(function.__module__), str(caller.__module__)
    return theirs.split(".")[0] == own.split(".")[0] or not is_installed(theirs)


def _fits(name: str, default: Any) -> bool:
    with suppress(InputError):
        return bool(NetworkTools.parse({name: default}))
    return False


def _type_of(value: Any) -> Any:
    """Return the type of the field that a class default makes, if it makes one."""
    if type(value) is tuple:
        types = [_type_of(item) for item in value]
        return GenericAlias(tuple, (reduce(or_, types), ...)) if types and all(types) else None
    return next(
        (kind for kind in (bool, int, float, str) if type(value) in (kind, np.dtype(kind).type)), None
    )


def _annotations(body: dict[str, Any]) -> dict[str, Any]:
    """Return the annotations in a class's body, however this version of Python keeps them."""
    kept = {key: value for key, value in body.items() if key.startswith("__annota")}
    return dict(inspect.get_annotations(type("Body", (), kept)))
