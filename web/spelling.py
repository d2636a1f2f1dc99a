"""A search or a study, spelled as a command, as Python and as TOML."""

import re
import shlex
from pprint import pformat
from typing import Any

from pydantic_core import to_jsonable_python

from ..core.kinds import STAMP
from ..core.registry import ROLES
from ..core.spec import Spec
from ..core.toml_text import as_toml, assignments, typed
from ..searches.spec import SearchSpec
from ..searches.studies.spec import StudySpec


def fields_of(spec: SearchSpec | StudySpec) -> dict[str, Any]:
    """Return the JSON data that gives this search or study today, without what has its default."""
    if isinstance(spec, StudySpec):
        own = spec.model_dump(mode="json", exclude={"search"}, exclude_none=True)
        return own | {"search": fields_of(spec.search)}
    data = unusual(spec)
    for role in ROLES:
        part = getattr(spec, role)
        # A user's kind goes by its class, which then needs no import of its own.
        path = part.stamp().get(STAMP, "").partition("#")[0]
        data[role] = {"kind": ""} | unusual(part) | {"kind": path or part.kind}
    return {role: data.pop(role) for role in ROLES} | data


def unusual(spec: Spec) -> dict[str, Any]:
    """Return a spec's own fields that differ from their defaults."""
    # Not in JSON mode, which would turn an infinite bound into null.
    data = spec.model_dump(exclude_defaults=True, exclude={STAMP, *ROLES})
    if not data.get("stages", True):  # Its serialiser hides that it has its default.
        del data["stages"]
    # In an inner table, as in a target's cycle, a field that is left out may mean "work it out".
    inner = {name for name in data if isinstance(getattr(spec, name, None), Spec)}
    if inner and spec.parse(data, folder=None) != spec:
        data |= spec.model_dump(include=inner)
    return to_jsonable_python(data, inf_nan_mode="constants")


def spellings(spec: SearchSpec | StudySpec) -> dict[str, str]:
    """Return the three, by name. A search that its caller must evaluate is submitted to a server."""
    fields = fields_of(spec)
    if isinstance(spec, StudySpec):
        command, call = "evowalk study study.toml  # the TOML below", "table = evowalk.study"
    elif spec.task.needs.caller:
        command, call = _command("submit", fields), "search_id = evowalk.Client().submit"
    else:
        command, call = _command("search", fields), "result = evowalk.search"
    return {"Command": command, "Python": _python(call, fields), "TOML": toml_of(spec)}


def toml_of(spec: SearchSpec | StudySpec) -> str:
    """Return a search's or a study's file."""
    return _toml(fields_of(spec), "").strip() + "\n"


def _toml(fields: dict[str, Any], title: str) -> str:
    """Write a table's own values, and then its tables under headings of their own."""
    inner = [name for name in ("search", *ROLES, "grid") if name in fields and title in ("", "search")]
    lines = assignments({name: value for name, value in fields.items() if name not in inner})
    own = "\n".join([f"[{title}]" if title else "", *lines, "\n"]) if lines else ""
    return own + "".join(_toml(fields[name], f"{title}.{name}".lstrip(".")) for name in inner)


def _command(verb: str, fields: dict[str, Any]) -> str:
    words = [f"evowalk {verb}"]
    for name, value in fields.items():
        flag = "--" + name.replace("_", "-")
        if name in ROLES:
            words.append(f"{flag} {shlex.quote(value['kind'])}")
            own = (f"{name}.{field}={typed(each)}" for field, each in value.items() if field != "kind")
            words += (f"--set {shlex.quote(setting)}" for setting in own)
        else:
            words.append(flag if value is True else f"{flag} {shlex.quote(as_toml(value))}")
    return " \\\n  ".join(words)


def _python(call: str, fields: dict[str, Any]) -> str:
    short = {role: fields[role]["kind"] for role in ROLES if len(fields.get(role, ())) == 1}
    arguments = "".join(_argument(*each) for each in (fields | short).items())
    imports = "from math import inf\n\n" if re.search(r"\binf\b", arguments) else ""
    return f"{imports}import evowalk\n\n{call}(\n{arguments})"


def _argument(name: str, value: Any) -> str:
    text = pformat(value, width=60, compact=True, sort_dicts=False)
    return f"    {name}=" + text.replace("\n", "\n" + " " * (5 + len(name))) + ",\n"
