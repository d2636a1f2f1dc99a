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
from ..searches.spec import STORED
from ..v1.genome_pb2 import Genome

MessageT = TypeVar("MessageT", bound=Message)
_SCALARS: Any = (float, int, str)
# The last field numbers that the Python client of evowalk 0.1.0 knows. It refuses a spec with any later one.
# So a spec that spells out all of these, as that client's do, has the stored default of a later one it omits.
_RELEASED_FIELDS = {
    "WalkerSpec": 18,
    "OscillatorSpec": 7,
    "Target": 7,
    "GymSpec": 8,
    "ObjectiveSpec": 4,
    "GaSpec": 8,
}


def write_spec(spec: Spec, message: MessageT, *, is_varied: bool) -> MessageT:
    """Copy the settings of `spec` into `message`, and return that.

    Args:
        is_varied: Whether a grid, stages or trials change it. What a default decides may then change too.

    Raises:
        InputError: The spec holds a Python object.
    """
    for path in spec.python_only_fields():
        raise InputError(
            path, "a Python object cannot be sent to a server; search locally, or use ask and tell"
        )
    _write(spec, message, is_varied)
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
    fields = {field.name: _read(field, value, path + field.name) for field, value in message.ListFields()}
    if is_spelled_out(message):
        stored = STORED["defaults"][message.DESCRIPTOR.name]
        later = [field.name for field in message.DESCRIPTOR.fields if _is_later(field)]
        return {name: stored[name] for name in later} | fields
    return fields


def is_spelled_out(message: Message) -> bool:
    """Return whether a spec, or the one that a choice holds, sets every default that evowalk 0.1.0 had."""
    about = message.DESCRIPTOR
    if _is_choice(about):
        return bool(kind := message.WhichOneof("kind")) and is_spelled_out(getattr(message, kind))
    if about.name not in _RELEASED_FIELDS:
        return False
    stored = STORED["defaults"][about.name]
    released = (field.name for field in about.fields if field.has_presence and not _is_later(field))
    return all(message.HasField(name) for name in released if stored.get(name) is not None)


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


def _is_later(field: Any) -> bool:
    return field.number > _RELEASED_FIELDS.get(field.containing_type.name, field.number)


def _write(spec: Spec, message: Any, is_varied: bool = True) -> None:
    message.SetInParent()
    if isinstance(spec, KindSpec) and _is_choice(message.DESCRIPTOR):
        if stamp := spec.stamp():
            fields = json_message(spec.model_dump(mode="json", exclude={"kind", STAMP})).struct_value
            message.MergeFrom(type(message)(custom={"kind": spec.kind, "fields": fields, **stamp}))
        else:
            _write(spec, getattr(message, spec.kind), is_varied)
        return
    for field in message.DESCRIPTOR.fields:
        if (value := getattr(spec, name := field.name)) is None:
            continue
        if _is_later(field) and _is_implied(spec, name, is_varied):
            continue
        if isinstance(value, _SCALARS):
            setattr(message, name, enum_number(field.enum_type, value) if field.enum_type else value)
        elif isinstance(value, tuple):
            _write_items(value, field, getattr(message, name))
        elif isinstance(value, dict):
            getattr(message, name).MergeFrom(json_message(value).struct_value)
        else:
            _write(value, getattr(message, name), is_varied)


def is_as_if_omitted(spec: Spec, name: str) -> bool:
    """Return whether a field has its default, or what a default such as 'auto' would be stored as."""
    if getattr(spec, name) == (default := type(spec).model_fields[name].default):
        return True
    is_plain = isinstance(default, str | None)
    return is_plain and _dumped(spec.model_copy(update={name: default}), name) == _dumped(spec, name)


def _is_implied(spec: Spec, name: str, is_varied: bool) -> bool:
    """Whether a later field has its stored default, which is what leaving it out means."""
    stored = STORED["defaults"].get(type(spec).__name__, {}).get(name)
    if getattr(spec, name) == stored:
        return True
    return not is_varied and is_as_if_omitted(spec, name) and _dumped(spec, name) == stored


def _dumped(spec: Spec, name: str) -> Any:
    return spec.model_dump(include={name}).get(name)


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
