"""Converts the searches that earlier releases stored.

Releases 0.1.0 and 0.2.0 stored no `spec_version` and no list of given fields. A field that they left out
stood for its value in `omitted_fields.json`, whatever its default was.
"""

import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from pydantic_core import to_jsonable_python

from ...core import registry
from ...core.errors import InputError
from ...core.kinds import STAMP, kind_name
from ...core.spec import Spec, model_at

# Raise it, and convert here, when a default changes or a new field's default does not act as before.
SPEC_VERSION = 2
# By the name of a class, what each of its fields stood for if it was left out.
OMITTED: dict[str, Any] = json.loads(files(__package__).joinpath("omitted_fields.json").read_bytes())
# From this many numbers on, a sequence is searched for a cycle unless `rhythm` is off.
_LONG_SEQUENCE = 12
# By kind, a field and the number that stood for leaving it to the algorithm.
_ONCE_UNSET = {"auto": ("population_size", 16), "cmaes": ("step_size", 0.5)}


def is_current(stored: Mapping[str, Any]) -> bool:
    """Return whether a stored search needs no conversion. One of a newer format is refused."""
    if (version := stored.get("spec_version", 1)) not in range(1, SPEC_VERSION + 1):
        raise InputError("spec_version", f"format {version} is from a newer evowalk; upgrade")
    return version == SPEC_VERSION


def upgraded_search(stored: Any) -> Any:
    """Return the fields that mean today what a stored search meant. Those that must be set count as given."""
    if not isinstance(stored, Mapping) or is_current(stored):
        return stored
    fields = {**stored, **{role: _upgraded_part(role, stored.get(role) or {}) for role in registry.ROLES}}
    fields = {name: value for name, value in fields.items() if value != OMITTED["SearchSpec"].get(name, ...)}
    given = [name for name in fields if name not in registry.ROLES]
    given += [f"{role}.{name}" for role in registry.ROLES for name in fields[role]]
    if "task.rhythm" in given and not _decides_target(fields):
        # It was stored as decided. If 'auto' decides otherwise, opening it keeps the stored value.
        given.remove("task.rhythm")
    return fields | {"given": given}


def former_defaults(algorithm: Spec) -> dict[str, None]:
    """Return the changes that make an algorithm mean what the same words meant to 0.2.0."""
    name, former_default = _ONCE_UNSET.get(getattr(algorithm, "kind", ""), ("", None))
    return {name: None} if name and getattr(algorithm, name, 0) == former_default else {}


def upgraded_pickle(search: Any) -> Any:
    """Return the `SearchSpec` that means today what one meant that 0.2.0 pickled."""
    algorithm = search.algorithm
    changed = _with_todays_meanings(vars(algorithm)).items()
    fields = {name: value for name, value in changed if value is not getattr(algorithm, name)}
    return search.model_copy(update={"algorithm": algorithm.model_copy(update=fields)})


def comparable(search: dict[str, Any]) -> dict[str, Any]:
    """Unset a former default where it acts just as if unset.

    Stored work has it unset, and a script or a grid that spells it out must still find that work.
    """
    # These tasks are never plain objectives, and have no start of their own.
    if search["task"]["kind"] not in ("walker", "oscillator", "gym"):
        return search
    if search["algorithm"]["kind"] == "cmaes" and search["initial_genomes"]:
        return search
    return search | {"algorithm": _with_todays_meanings(search["algorithm"])}


def _upgraded_part(role: registry.Role, stored: Any) -> dict[str, Any]:
    kind = kind_name(role, stored)
    fields = ({} if isinstance(stored, str) else dict(stored)) | {"kind": kind}
    spec = None if fields.get(STAMP) else registry.find(role, kind)
    if spec is None or not registry.is_ours(spec.__module__):
        return fields
    return _without_defaults(spec, _with_todays_meanings(fields))


def _with_todays_meanings(fields: dict[str, Any]) -> dict[str, Any]:
    """Convert the values of a task or an algorithm whose meaning has changed."""
    name, former_default = _ONCE_UNSET.get(fields["kind"], ("", None))
    if name in fields and fields[name] == former_default:
        return fields | {name: None}
    # 0.2.0 always stored `guided`, so a policy search without it is older than rhythms too.
    is_before_rhythms = fields["kind"] == "gym" and "guided" not in fields
    keywords = fields.get("env_kwargs", {})
    if is_before_rhythms and "OscillationTarget" in str(fields.get("env_id")) and "target" in keywords:
        return fields | {"env_kwargs": {"rhythm": "off"} | keywords}
    return fields


def _without_defaults(spec: type[Spec], stored: Any) -> Any:
    """Return the fields, stored or omitted, that do not have today's default."""
    if isinstance(stored, list):
        return [_without_defaults(spec, item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    fields = {}
    for name, value in (OMITTED.get(spec.__name__, {}) | stored).items():
        if (inner := model_at(spec, [name])) is not spec:
            value = _without_defaults(inner, value)
        # A cycle without a period is as long as its numbers.
        is_needed = name == "kind" or (name == "period" and stored.get("kind") == "cycle")
        if is_needed or name not in spec.model_fields or value != _default(spec, name):
            fields[name] = value
    return fields


def _default(spec: type[Spec], name: str) -> Any:
    default = spec.model_fields[name].get_default(call_default_factory=True)
    if isinstance(default, Spec):
        return default.model_dump(include={"kind"})
    return to_jsonable_python(default, fallback=repr)


def _decides_target(search: dict[str, Any]) -> bool:
    """Whether `rhythm` bears on how a target is read: a long sequence, or one of a trial or a stage."""
    target = search["task"].get("target", {})
    is_long = isinstance(target, dict) and len(target.get("values", ())) >= _LONG_SEQUENCE
    return is_long or "trials" in search["task"] or "stages" in search
