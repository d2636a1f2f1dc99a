"""Writes a search or a study as code that the user can copy: a command, Python and TOML."""

import os
import re
import shlex
import sys
from pathlib import Path
from pprint import pformat
from typing import Any

import tomli_w
from pydantic_core import to_jsonable_python

from ..core.kinds import STAMP
from ..core.registry import ROLES
from ..core.spec import Spec
from ..core.stamps import is_installed
from ..core.toml_values import format_value
from ..searches.spec import SearchSpec
from ..searches.studies.spec import StudySpec


def fields_of(spec: SearchSpec | StudySpec) -> dict[str, Any]:
    """Return the JSON data that gives this search or study: the fields that were given."""
    if isinstance(spec, StudySpec):
        own = spec.model_dump(mode="json", exclude={"search"})
        return {name: value for name, value in own.items() if value not in (None, {})} | {
            "search": fields_of(spec.search)
        }
    data = given_data(spec)
    for role in ROLES:
        part = getattr(spec, role)
        # A user's kind goes by its class, which then needs no import of its own.
        path = part.stamp().get(STAMP, "").partition("#")[0]
        data[role] = {"kind": ""} | given_data(part) | {"kind": path or part.kind}
    return {role: data.pop(role) for role in ROLES} | data


def given_data(spec: Spec) -> dict[str, Any]:
    """Return a spec's own fields that were given. A null is left out where that means the same."""
    # Not in JSON mode, which would turn an infinite bound into null.
    data = spec.model_dump(exclude_unset=True, exclude={STAMP, *ROLES})
    data = {name: value for name, value in data.items() if value is not None or spec.changed(name)}
    return to_jsonable_python(data, inf_nan_mode="constants")


def snippets(spec: SearchSpec | StudySpec) -> dict[str, str]:
    """Return each snippet by its title. A search that its caller must evaluate is submitted to a server."""
    fields, folders = fields_of(spec), _own_folders(spec)
    if isinstance(spec, StudySpec):
        command, call = "evowalk study study.toml  # the TOML below", "table = evowalk.study"
    elif spec.task.needs.caller:
        command, call = _command("submit", fields), "search_id = evowalk.Client().submit"
    else:
        command, call = _command("search", fields), "result = evowalk.search"
    return {
        "Command": _path_setting(folders) + command,
        "Python": _python(call, fields, folders),
        "TOML": as_toml(spec),
    }


def as_toml(spec: SearchSpec | StudySpec) -> str:
    """Return a search's or a study's file."""
    setting, verb = _path_setting(_own_folders(spec)), "study" if isinstance(spec, StudySpec) else "search"
    comment = f"# Run it with: {setting}evowalk {verb} FILE\n\n" if setting else ""
    try:
        return comment + tomli_w.dumps(fields_of(spec))
    except TypeError:
        return "# This needs a null, which TOML lacks. Use Python.\n"


def _own_folders(spec: SearchSpec | StudySpec) -> list[str]:
    """Return the folders from which the user's own kinds were imported, as --import does."""
    searches = [cell.search for cell in spec.cells] if isinstance(spec, StudySpec) else [spec]
    stamps = (getattr(search, role).stamp().get(STAMP, "") for search in searches for role in ROLES)
    folders = []
    for name in {stamp.partition(":")[0] for stamp in stamps}:
        module = sys.modules.get(name)
        if module and module.__file__ and not is_installed(name):
            depth = name.count(".") + hasattr(module, "__path__")
            folders.append(str(Path(module.__file__).resolve().parents[depth]))
    return sorted(set(folders))


def _path_setting(folders: list[str]) -> str:
    return f"PYTHONPATH={shlex.quote(os.pathsep.join(folders))} " if folders else ""


def _command(verb: str, fields: dict[str, Any]) -> str:
    words = [f"evowalk {verb}"]
    for name, value in fields.items():
        flag = "--" + name.replace("_", "-")
        if name in ROLES:
            words.append(f"{flag} {shlex.quote(value['kind'])}")
            own = (f"{name}.{field}={format_value(each)}" for field, each in value.items() if field != "kind")
            words += (f"--set {shlex.quote(setting)}" for setting in own)
        elif value is not False:
            words.append(flag if value is True else f"{flag} {shlex.quote(format_value(value))}")
    return " \\\n  ".join(words)


def _python(call: str, fields: dict[str, Any], folders: list[str]) -> str:
    short = {role: fields[role]["kind"] for role in ROLES if len(fields.get(role, ())) == 1}
    arguments = "".join(_argument(*each) for each in (fields | short).items())
    imports = "from math import inf\n\n" if re.search(r"\binf\b", arguments) else ""
    imports += f"import sys\n\nsys.path += {folders!r}\n" if folders else ""
    return f"{imports}import evowalk\n\n{call}(\n{arguments})"


def _argument(name: str, value: Any) -> str:
    text = pformat(value, width=60, compact=True, sort_dicts=False)
    return f"    {name}=" + text.replace("\n", "\n" + " " * (5 + len(name))) + ",\n"
