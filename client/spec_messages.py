"""Converts between specs and their messages. Both use the same field names, so no field is named here."""

import json
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Struct, Value
from google.protobuf.unknown_fields import UnknownFieldSet

from ..core.errors import InputError
from ..core.kinds import STAMP, KindSpec
from ..core.spec import Spec
from ..v1.genome_pb2 import Genome

MessageT = TypeVar("MessageT", bound=Message)
_SCALARS: Any = (float, int, str)


def write_spec(spec: Spec, message: MessageT) -> MessageT:
    """Copy every field of `spec` into `message`, and return that.

    Raises:
        InputError: The spec holds a Python object.
    """
    for path in spec.python_only_fields():
        raise InputError(
            path, "a Python object cannot be sent to a server; search locally, or use ask and tell"
        )
    _write(spec, message)
    return message


def read_fields(message: Message, path: str = "") -> dict[str, Any]:
    """Return the fields that are set in `message`, as data for `Spec.parse(data, folder=None)`."""
    # Ignoring a setting would run another search than the one that was asked for.
    if unknown := UnknownFieldSet(message):
        reason = f"field number {unknown[0].field_number} is unknown; use the same evowalk at both ends"
        raise InputError(path.rstrip("."), reason)
    if _is_choice(message.DESCRIPTOR):
        kind = message.WhichOneof("kind")
        if kind == "custom":
            custom = getattr(message, kind)
            if not custom.kind:
                raise InputError(f"{path}kind", "give the name of the custom kind")
            fields = _read(None, custom.fields, path.rstrip("."))
            return fields | {"kind": custom.kind, STAMP: custom.defined_by}
        return {"kind": kind, **read_fields(getattr(message, kind), path)} if kind else {}
    return {field.name: _read(field, value, path + field.name) for field, value in message.ListFields()}


def json_message(data: Any) -> Value:
    """Return JSON data as a message. That holds numbers as doubles, so a long integer goes as text."""
    exact = json.loads(
        json.dumps(data), parse_int=lambda text: int(text) if abs(int(text)) <= 2**53 else text
    )
    return json_format.ParseDict(exact, Value())


def json_from(message: Value, path: str) -> Any:
    """The inverse of `json_message`."""
    try:
        text = json.dumps(json_format.MessageToDict(message))
    except (ValueError, json_format.Error):
        raise InputError(path, "give finite numbers") from None
    # The keywords of other people's code often must be integers.
    return json.loads(
        text, parse_float=lambda number: int(number[:-2]) if number.endswith(".0") else float(number)
    )


def enum_number(enum: Any, name: str) -> int:
    """Return the number of the value that is called `name` in Python: 'one_way' for RULES_ONE_WAY."""
    return enum.values_by_name[_prefix(enum) + name.upper()].number


def enum_name(enum: Any, number: int) -> str:
    """Return the Python name of a value. The inverse of `enum_number`."""
    return enum.values_by_number[number].name.removeprefix(_prefix(enum)).lower()


def _prefix(enum: Any) -> str:
    return enum.values_by_number[0].name.removesuffix("UNSPECIFIED")


def _is_choice(descriptor: Any) -> bool:
    return "kind" in descriptor.oneofs_by_name


def _write(spec: Spec, message: Any) -> None:
    message.SetInParent()
    if isinstance(spec, KindSpec) and _is_choice(message.DESCRIPTOR):
        if stamp := spec.stamp():
            fields = json_message(spec.model_dump(mode="json", exclude={"kind", STAMP})).struct_value
            message.MergeFrom(type(message)(custom={"kind": spec.kind, "fields": fields, **stamp}))
        else:
            _write(spec, getattr(message, spec.kind))
        return
    # A dump has only the fields that apply, and has an 'auto' as it was decided.
    for name, dumped in spec.model_dump().items():
        if dumped is None or not (field := message.DESCRIPTOR.fields_by_name.get(name)):
            continue
        value: Any = dumped if isinstance(dumped, str) else getattr(spec, name)
        if isinstance(value, _SCALARS):
            setattr(message, name, enum_number(field.enum_type, value) if field.enum_type else value)
        elif isinstance(value, tuple):
            _write_items(value, field, getattr(message, name))
        elif isinstance(value, dict):
            getattr(message, name).MergeFrom(json_message(value).struct_value)
        else:
            _write(value, getattr(message, name))


def _write_items(items: tuple[Any, ...], field: Any, repeated: Any) -> None:
    if field.message_type is None:
        repeated.extend(items)
        return
    for item in items:
        if isinstance(item, Spec):
            _write(item, repeated.add())
        elif isinstance(item, dict):
            repeated.append(json_message(item).struct_value)
        else:
            repeated.add(genes=item)


def _read(field: Any, value: Any, path: str) -> Any:
    if isinstance(value, _SCALARS):
        if not (enum := field.enum_type):
            return value
        if value not in enum.values_by_number:
            raise InputError(path, f"there is no value {value}; choose one of {enum.name}")
        return enum_name(enum, value)
    if isinstance(value, Struct):
        return json_from(Value(struct_value=value), path)
    if isinstance(value, Genome):
        return list(value.genes)
    if isinstance(value, Message):
        return read_fields(value, f"{path}.")
    if field.message_type:
        return [_read(field, item, f"{path}.{at}") for at, item in enumerate(value)]
    return value[:]
