"""Makes fields of the plain defaults in a model's class."""

import inspect
from contextlib import suppress
from functools import reduce
from operator import or_
from types import FunctionType, GenericAlias
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field
from pydantic._internal._model_construction import ModelMetaclass
from pydantic.fields import FieldInfo

from ...core.errors import InputError
from ...core.registry import is_ours
from ...core.tracing.source import names_in
from ..network_tools import NetworkTools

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
                hints[key] = _type_of(value) or ClassVar[Any]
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
    functions = (getattr(each, "fget", each) for each in body.values())
    read = {name for each in functions if isinstance(each, FunctionType) for name in names_in(each.__code__)}
    inherited, tools = {name for base in bases for name in getattr(base, "network_tools", ())}, set()
    for name, field in NetworkTools.model_fields.items():
        is_defined = name in body or name in hints
        if is_defined and (name in read or not _fits(name, body.get(name, ...))):
            fields.pop(name, None)
        elif name in inherited:
            tools.add(name)
        elif name not in fields and not any(hasattr(base, name) for base in bases):
            tools.add(name)
            fields[name], hints[name] = field, field.annotation
            body.setdefault(name, field.default)
    return frozenset(tools)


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
