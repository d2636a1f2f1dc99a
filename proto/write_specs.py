"""Writes evowalk/v1/specs.proto from the spec classes, so that no default or description stands twice.

Fields and enum values keep the numbers that they have in the current stubs. Numbers that fall out of use are
reserved. Run it through `make stubs`.
"""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from pydantic.fields import FieldInfo

from evowalk.core.registry import classes
from evowalk.core.spec import Spec
from evowalk.searches.spec import SearchSpec

TASKS = classes("task", ours=True)
ALGORITHMS = classes("algorithm", ours=True)

FOLDER = Path(__file__).parent / "evowalk" / "v1"
HEADER = """\
// Written by proto/write_specs.py from the Python spec classes. Do not edit: run `make stubs`.
//
// Every field may be omitted, unless it says otherwise, and then has its default. Zero is a value.

syntax = "proto3";

package evowalk.v1;

import "evowalk/v1/genome.proto";
import "google/protobuf/struct.proto";

option java_multiple_files = true;
option java_package = "com.evowalk.v1";

// A task or algorithm that is not evowalk's own. The server's operator must allow it.
message Custom {
  // Its kind, such as "slope", or its class, as "module:Name".
  string kind = 1;
  // Its settings, as a TOML file has them. Give an integer over 2^53 as text.
  google.protobuf.Struct fields = 2;
  // The class and the version of its code. The server fills it in; if a caller does, the two must agree.
  string defined_by = 3;
}
"""
# The endpoints that are tied to one algorithm.
ENDPOINTS = {
    "RunGenetic": "ga",
    "RunDiffusive": "diffusive",
    "RunRandomSampling": "random",
    "RunContinualEvolution": "cea",
}
GIVEN = FieldInfo(
    annotation=tuple[str, ...],
    default=(),
    description="The dotted paths of the fields that the user gave, in a spec that spells out every field. "
    "It changes no value. If it is empty, the fields that are set count as given.",
)
SCALARS = {bool: "bool", float: "double", int: "int64", str: "string"}
BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


class SpecsFile:
    """The text of specs.proto."""

    def __init__(self) -> None:
        files = FileDescriptorSet.FromString((FOLDER / "descriptors.binpb").read_bytes()).file
        self._earlier = {message.name: message for file in files for message in file.message_type}
        self._specs: list[type[Spec]] = [*TASKS.values(), *ALGORITHMS.values()]

    def text(self) -> str:
        """Return the whole file."""
        settings = {name: SearchSpec.model_fields[name] for name in ("task", "algorithm")}
        settings |= SearchSpec.model_fields
        choices = {"task": "Task", "algorithm": "Algorithm"}
        about = "Everything that decides a search's result. The first limit reached stops the search. With "
        about += (
            "none on generations, evaluations or seconds, it gets a budget that suits task and algorithm."
        )
        messages: list[Iterable[str]] = [
            self._message("SearchSpec", about, settings | {"given": GIVEN}, choices),
            self._choice("Task", TASKS),
            self._choice("Algorithm", ALGORITHMS),
        ]
        # The list grows by the specs that fields turn out to hold.
        messages += (list(self._spec(spec)) for spec in self._specs)
        for endpoint, kind in ENDPOINTS.items():
            about = f"A SearchSpec whose algorithm is `{kind}`."
            types = choices | {"algorithm": ALGORITHMS[kind].__name__}
            messages.append(self._message(f"{endpoint}Request", about, settings, types))
        return "\n".join([HEADER, *("\n".join(lines) + "\n" for lines in messages)])

    def _choice(self, name: str, table: Mapping[str, type[Spec]]) -> Iterator[str]:
        numbers, reserved = self._field_numbers(name, [*table, "custom"])
        yield from comment(f"One {name.lower()} and its settings. Default: `{next(iter(table))}`.")
        yield f"message {name} {{"
        yield from reserved
        yield "  // Set at most one; an empty message means its default settings."
        yield "  oneof kind {"
        for kind, spec in table.items():
            yield from comment(headline(spec), "    ")
            yield f"    {spec.__name__} {kind} = {numbers[kind]};"
        yield from (
            f"    // Any other {name.lower()}.",
            f"    Custom custom = {numbers['custom']};",
            "  }",
            "}",
        )

    def _spec(self, spec: type[Spec]) -> Iterator[str]:
        in_choice = spec in (*TASKS.values(), *ALGORITHMS.values())
        fields = {
            name: field
            for name, field in spec.model_fields.items()
            if not field.exclude and not (in_choice and name == "kind")
        }
        return self._message(spec.__name__, headline(spec), fields, {})

    def _message(
        self, name: str, about: str, fields: Mapping[str, FieldInfo], types: Mapping[str, str]
    ) -> Iterator[str]:
        numbers, reserved = self._field_numbers(name, fields)
        yield from comment(about)
        yield f"message {name} {{"
        yield from reserved
        for field_name, field in fields.items():
            kind, rules = unwrapped(field.annotation)
            if type(None) in get_args(field.annotation) and field.default is not None:
                raise TypeError(
                    f"{name}.{field_name}: None crosses the wire as 'unset', so make it the default"
                )
            enum = field_name.title().replace("_", "")
            if get_origin(kind) is Literal:
                yield from self._enum(name, enum, field_name, get_args(kind))
            rules += field.metadata
            yield from comment(explained(field, rules), "  ")
            declared = types.get(field_name) or self._type(kind, enum)
            if any(getattr(rule, "le", 2**31) < 2**31 for rule in rules):
                declared = declared.replace("int64", "int32")  # JavaScript and JSON make strings of int64.
            yield f"  {declared} {field_name} = {numbers[field_name]};"
        yield "}"

    def _type(self, kind: Any, enum: str, label: str = "optional ") -> str:
        if kind in SCALARS:
            return label + SCALARS[kind]
        if get_origin(kind) is Literal and label:
            return enum
        if get_origin(kind) is dict:
            return "google.protobuf.Struct"
        if get_origin(kind) is tuple:
            item, _ = unwrapped(get_args(kind)[0])
            return "repeated " + ("Genome" if get_origin(item) is tuple else self._type(item, enum, ""))
        if isinstance(kind, type) and issubclass(kind, Spec):
            if kind not in self._specs:
                self._specs.append(kind)
            return kind.__name__
        raise TypeError(f"{enum}: no protobuf type stands for {kind}")

    def _enum(self, message: str, name: str, field: str, values: tuple[str, ...]) -> Iterator[str]:
        names = {f"{field}_{value}".upper(): value for value in values}
        siblings = self._earlier[message].enum_type if message in self._earlier else ()
        earlier = next((enum for enum in siblings if enum.name == name), None)
        retired = [span.start for span in earlier.reserved_range] if earlier else []
        numbers, reserved = numbered(names, earlier.value[1:] if earlier else (), retired, "    ")
        yield from (f"  // The values of `{field}`.", f"  enum {name} {{", *reserved)
        yield from ("    // The default.", f"    {field.upper()}_UNSPECIFIED = 0;")
        for constant, value in names.items():
            yield from (f"    // '{value}'.", f"    {constant} = {numbers[constant]};")
        yield "  }"

    def _field_numbers(self, message: str, names: Iterable[str]) -> tuple[dict[str, int], list[str]]:
        earlier = self._earlier.get(message)
        retired = [span.start for span in earlier.reserved_range] if earlier else []
        return numbered(names, earlier.field if earlier else (), retired, "  ")


def numbered(
    names: Iterable[str], earlier: Iterable[Any], retired: list[int], indent: str
) -> tuple[dict[str, int], list[str]]:
    """Return each name's number, and the lines that reserve those no longer in use."""
    known = {each.name: each.number for each in earlier}
    taken = {*known.values(), *retired}
    fresh = count(max(taken, default=0) + 1)
    numbers = {name: known.get(name) or next(fresh) for name in names}
    return numbers, [f"{indent}reserved {number};" for number in sorted(taken - set(numbers.values()))]


def unwrapped(annotation: Any) -> tuple[Any, list[Any]]:
    """Return the type within `Annotated` and `| None`, and the constraints found on the way."""
    if get_origin(annotation) in (Union, UnionType):
        (inner,) = (option for option in get_args(annotation) if option is not NoneType)
        return unwrapped(inner)
    if get_origin(annotation) is Annotated:
        inner, *notes = get_args(annotation)
        return inner, [rule for note in notes for rule in getattr(note, "metadata", ())]
    return annotation, []


def explained(field: FieldInfo, rules: list[Any]) -> str:
    """Return a field's description, range and default."""
    bounds = [
        f"{words} {getattr(rule, bound)}"
        for bound, words in BOUNDS.items()
        for rule in rules
        if getattr(rule, bound, 2**63) < 2**63 - 1
    ]
    sentences = [str(field.description)]
    if bounds:
        sentences.append(", ".join(bounds).capitalize() + ".")
    if field.is_required():
        sentences.append("Required.")
    elif not field.default_factory and field.default not in (None, ()):
        default = field.default
        sentences.append(f"Default: {str(default).lower() if isinstance(default, bool) else repr(default)}.")
    return " ".join(sentences)


def headline(spec: type[Spec]) -> str:
    """Return the first paragraph of a spec's docstring."""
    return (spec.__doc__ or "").partition("\n\n")[0]


def comment(text: str, indent: str = "") -> list[str]:
    """Return `text` as comment lines."""
    start = f"{indent}// "
    return textwrap.wrap(" ".join(text.split()), 110, initial_indent=start, subsequent_indent=start)


if __name__ == "__main__":
    (FOLDER / "specs.proto").write_text(SpecsFile().text(), encoding="utf-8")
