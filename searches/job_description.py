"""Makes the title and the short settings that lists show of a job. They are stored with it."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from ..core.kinds import STAMP
from ..core.registry import ROLES
from .spec import SearchSpec
from .store.names import printable
from .studies.spec import StudySpec

_MAX_SETTINGS, _MAX_LENGTH = 64, 60


def described(spec: SearchSpec | StudySpec) -> dict[str, Any]:
    """Return a job's `title`, `settings` and `minimizes`. A seed that was given counts as a setting."""
    if isinstance(spec, SearchSpec):
        searches, settings = [spec], _changes(spec)
    else:
        searches = [cell.search for cell in spec.cells]
        own = spec.model_dump(include={"replicates", "seed"}, exclude_defaults=True)
        axes = {path: [*dict.fromkeys(cell.labels[path] for cell in spec.cells)] for path in spec.grid}
        settings = (
            own | axes | {path: value for path, value in _changes(spec.search).items() if path not in axes}
        )
    task = _listed(next(iter(each.task.needs.env_ids), each.task.kind) for each in searches)
    algorithm = _listed(each.algorithm.kind for each in searches)
    shown = {_short(path): _short(value) for path, value in islice(settings.items(), _MAX_SETTINGS)}
    return {
        "title": f"{algorithm} on {task}",
        "settings": dict(sorted(shown.items())),
        "minimizes": searches[0].task.minimizes,
    }


def _changes(search: SearchSpec) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for prefix, part in {"task.": search.task, "algorithm.": search.algorithm, "": search}.items():
        names = part.model_fields_set - {"kind", STAMP, *ROLES}
        changes.update(_flattened(part.model_dump(mode="json", include=names, exclude_defaults=True), prefix))
    return changes


def _flattened(fields: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _listed(kinds: Iterable[str]) -> str:
    return _short(", ".join(dict.fromkeys(kinds)))


def _short(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return printable(text if len(text) <= _MAX_LENGTH else f"{text[: _MAX_LENGTH - 1]}…")
