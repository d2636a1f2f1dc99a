"""`Spec`, the pydantic model behind all settings, which turns validation errors into plain messages."""

import pickle
import re
import sys
from collections.abc import Iterator, Mapping, Sequence, Sized
from functools import lru_cache
from numbers import Real
from pathlib import Path
from reprlib import repr as short_repr
from typing import Any, ClassVar, Literal, Self, cast, get_args, get_origin

import cloudpickle
from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator
from pydantic_core import ErrorDetails

from .errors import InputError
from .lazy import Deferred
from .registry import suggest

# By pydantic's name for a fault, the remedy. It takes the limit.
_LIMITS = {
    "greater_than": "give more than {}",
    "greater_than_equal": "give at least {}",
    "less_than": "give less than {}",
    "less_than_equal": "give at most {}",
    "too_short": "give a list of at least {}",
    "too_long": "give a list of at most {}",
    "string_too_short": "give {} or more characters",
    "string_too_long": "give at most {} characters",
}


class Spec(BaseModel):
    """A frozen, validated set of settings. Each field's default, range and description stand here once.

    A field with `exclude=True` holds a Python object, such as a callable, which is neither sent nor stored.

    Attributes:
        named_fields: Those of the excluded fields that hold a function, which is stored by its name.
        hidden_fields: Fields that the command line and the dashboard's form do not offer.
        file_fields: Fields that read a file when given `{"path": ...}`. The form offers an upload for them.
    """

    named_fields: ClassVar[tuple[str, ...]] = ()
    hidden_fields: ClassVar[tuple[str, ...]] = ()
    file_fields: ClassVar[tuple[str, ...]] = ()

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, ignored_types=(Deferred,)
    )

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise _explain(type(self), error.errors()[0]) from None

    # Otherwise pydantic would validate through `__init__`, and drop the context.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    def __setstate__(self, state: dict[Any, Any]) -> None:
        # A field that is newer than the pickle has its default.
        values, fields = state["__dict__"], type(self).model_fields
        if fields.keys() - values.keys():
            values = {
                name: field.get_default(call_default_factory=True) for name, field in fields.items()
            } | values
        super().__setstate__(state | {"__dict__": values})

    def __reduce_ex__(self, protocol: Any) -> Any:
        # `pickle` alone refuses a lambda, and a class that a notebook has defined again since.
        cls = type(self)
        is_importable = getattr(sys.modules.get(cls.__module__), cls.__qualname__, None) is cls
        if is_importable and not any(self.python_only_fields()):
            return super().__reduce_ex__(protocol)
        return _unpickle, (cloudpickle.dumps((cls, self.__getstate__())),)

    @model_validator(mode="before")
    @classmethod
    def _read_fields(cls, given: Any) -> Any:
        """Take choices in any letter case, and refuse too long a list before its items are looked at."""
        if not isinstance(given, dict | Mapping):
            return given
        fields = dict(given)
        for name, choices in _choices(cls):
            if isinstance(value := fields.get(name), str) and value not in choices.values():
                fields[name] = choices.get(value.strip().lower(), value)
        for name, most in _max_lengths(cls):
            items: Any = fields.get(name)
            if (getattr(items, "ndim", 0) or isinstance(items, list | tuple | range)) and len(items) > most:
                raise InputError(name, _past_limit("too_long", most, len(items)))
        return fields

    @classmethod
    def parse(cls, data: Any, *, folder: Path | None = Path(), **context: Any) -> Self:
        """Validate a mapping of fields, or return a spec as it is.

        Args:
            data: The fields.
            folder: Where relative paths start. `None` forbids reading files and importing code: use it for
                data from others.
            context: With `stored`, the data may name functions that this process already has.

        Raises:
            InputError: Names the first field at fault, and the remedy.
        """
        try:
            return cls.model_validate(data, context={"folder": folder, **context})
        except ValidationError as error:
            raise _explain(cls, error.errors()[0]) from None

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with some fields changed."""
        return self.parse(given_fields(self) | changes)

    def changed(self, *names: str) -> list[str]:
        """Return those of the named fields that differ from their defaults."""
        fields = type(self).model_fields
        return [name for name in names if name in fields and getattr(self, name) != fields[name].default]

    def named_functions(self) -> dict[str, Any]:
        """Return the user's functions in this spec, by field."""
        return {name: value for name in self.named_fields if (value := getattr(self, name)) is not None}

    @classmethod
    def python_field_names(cls, *, unless_named: bool = False) -> list[str]:
        """Return the fields that hold Python objects. `unless_named` leaves out the `named_fields`."""
        named = cls.named_fields if unless_named else ()
        return [name for name, field in cls.model_fields.items() if field.exclude and name not in named]

    def python_only_fields(self, *, unless_named: bool = False) -> Iterator[str]:
        """Yield the dotted path of each Python object that cannot be sent or, `unless_named`, even stored."""
        objects = self.python_field_names(unless_named=unless_named)
        for name in type(self).model_fields:
            value = getattr(self, name)
            if name in objects and value is not None:
                yield name
            if value is None or type(value) in (float, int, bool, str):
                continue
            is_list_of_specs = isinstance(value, tuple) and value and isinstance(value[0], Spec)
            for each in value if is_list_of_specs else [value]:
                if isinstance(each, Spec):
                    # Only a kind is stored with its class. Any other subclass would become its parent.
                    if not hasattr(each, "role") and type(each) is not model_at(type(self), [name]):
                        yield name
                    paths = each.python_only_fields(unless_named=unless_named)
                    yield from (f"{name}.{path}" for path in paths)


def _unpickle(data: bytes) -> Spec:
    cls, state = pickle.loads(data)
    spec = object.__new__(cls)
    spec.__setstate__(state)
    return spec


@lru_cache(maxsize=256)
def _choices(spec: Any) -> list[tuple[str, dict[str, Any]]]:
    return [
        (name, {str(choice).lower(): choice for choice in get_args(field.annotation)})
        for name, field in spec.model_fields.items()
        if get_origin(field.annotation) is Literal
    ]


@lru_cache(maxsize=256)
def _max_lengths(spec: Any) -> list[tuple[str, int]]:
    rules = ((name, rule) for name, field in spec.model_fields.items() for rule in field.metadata)
    return [(name, rule.max_length) for name, rule in rules if getattr(rule, "max_length", None)]


def given_fields(spec: Spec) -> dict[str, Any]:
    """Return the fields that were set, from which a changed copy is parsed."""
    return {name: value for name, value in spec if name in spec.model_fields_set}


def context_of(info: ValidationInfo) -> dict[str, Any]:
    """Return the keywords with which the spec that is being validated is parsed."""
    return info.context or {"folder": Path()}


def set_field(fields: dict[str, Any], path: str, value: Any) -> None:
    """Set a dotted path in a spec's fields. A parent given as a name, "ga", becomes {"kind": "ga"}."""
    *parents, name = path.split(".")
    for parent in parents:
        inner = fields.get(parent)
        if not isinstance(inner, dict | str | None):
            raise InputError(path, f"{parent} has no fields to vary or set; give whole values for it")
        fields[parent] = fields = {"kind": inner} if isinstance(inner, str) else dict(inner or {})
    fields[name] = value


def _explain(model: type[Spec], fault: ErrorDetails) -> InputError:
    path = [str(part) for part in fault["loc"]]
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return cause.within(".".join(path))
    if isinstance(cause, ValueError):
        reason = str(cause)
    elif fault["type"] == "extra_forbidden":
        known = [name for name in model_at(model, path[:-1]).model_fields if name != "kind"]
        reason = f"no such field; {suggest(path[-1], known)}"
    elif fault["type"] in _LIMITS:
        limit = next(value for name, value in fault["ctx"].items() if name != "field_type")
        is_length = fault["type"].endswith(("long", "short")) and isinstance(fault["input"], Sized)
        reason = _past_limit(fault["type"], limit, len(fault["input"]) if is_length else fault["input"])
    elif fault["type"] == "tuple_type":
        reason = f"give a list, not {short_repr(fault['input'])}"
    elif fault["type"] == "missing":
        reason = "this field is required; give it a value"
    else:
        remedy = re.sub(", (unable to|got a) .*", "", fault["msg"]).replace("Input should be", "give")
        reason = f"{remedy}, not {short_repr(fault['input'])}"
    return InputError(".".join(path), reason)


def _past_limit(fault: str, limit: Any, given: Any) -> str:
    return f"{_LIMITS[fault].format(_number(limit))}, not {_number(given)}"


def _number(value: Any) -> str:
    is_number = isinstance(value, Real) and abs(cast(float, value)) < 1e20
    return f"{value:,}".removesuffix(".0") if is_number else short_repr(value)


def model_at(model: type[Spec], path: Sequence[str]) -> type[Spec]:
    """Return the class of the innermost spec on a path of field names."""
    for name in path:
        if field := model.model_fields.get(name):
            options = (field.annotation, *get_args(field.annotation))
            model = next((kind for kind in options if isinstance(kind, type(Spec))), model)
    return model
