"""Checks a request's spec against the operator's allow-list, before anything is built from it."""

from pathlib import Path
from reprlib import repr as short_repr
from typing import Any

from ..client.errors import ForbiddenError
from ..client.limits import MAX_SPEC_BYTES
from ..client.spec_messages import read_fields
from ..client.study_messages import study_fields
from ..core import registry
from ..core.errors import InputError
from ..core.kinds import KindSpec, Unloaded
from ..core.problem import TaskSpec
from ..core.registry import ROLES
from ..searches.spec import SearchSpec
from ..searches.studies.spec import StudySpec
from .settings import DEFAULT_ENV_IDS, ServerSettings


class Admission:
    """Turns callers' messages into specs that read no file and run only what the operator has listed."""

    def __init__(self, settings: ServerSettings) -> None:
        self._env_ids = (*DEFAULT_ENV_IDS, *settings.allow_env)
        self._allowed = [spec for name in settings.allow for spec in _classes_named(name)]
        for spec in self._allowed:  # A kind means the allowed class, whatever else its module defines.
            registry.register(spec.role, spec.model_fields["kind"].default, spec.class_path())

    def spec(self, message: Any, algorithm: str | None = None) -> SearchSpec:
        """Return the spec in a `SearchSpec` message, or in the request of an endpoint for one `algorithm`."""
        if message.ByteSize() > MAX_SPEC_BYTES:
            reason = (
                f"it is over {MAX_SPEC_BYTES // 2**20} MiB; give fewer initial_genomes, or search locally"
            )
            raise InputError("spec", reason)
        fields = read_fields(message)
        if algorithm:
            fields["algorithm"] = {**fields.get("algorithm", {}), "kind": algorithm}
        spec = SearchSpec.parse(fields, folder=None)
        self.check(spec)
        return spec

    def study(self, message: Any) -> StudySpec:
        """Return the spec in a `StudySpec` message. Its cells are yet to be checked."""
        if message.ByteSize() > MAX_SPEC_BYTES:
            raise InputError("spec", f"it is over {MAX_SPEC_BYTES // 2**20} MiB; split it, or run it locally")
        return StudySpec.parse(study_fields(message), folder=None)

    def check(self, spec: SearchSpec, *, is_stored: bool = False) -> None:
        """Refuse a kind or a Gymnasium id that the operator has not listed, and a caller's other code.

        Args:
            is_stored: It is a stored job's, whose code is judged by running it.
        """
        for role in ROLES:
            self._check_kind(getattr(spec, role), is_stored)
        if spec.stages and spec.task.needs.caller:
            raise InputError("stages", "Ask does not say which stage is due; create a search for each stage")
        variants = (variant for task in spec.tasks() for variant in task.variants())
        for env_id in (each for variant in variants for each in variant.needs.env_ids):
            if env_id not in self._env_ids:
                raise ForbiddenError(
                    f"task.env_id: this server does not run {short_repr(env_id)}; choose from "
                    f"{', '.join(self._env_ids)}, or its operator can add it with --allow-env"
                )

    def _check_kind(self, part: KindSpec, is_stored: bool) -> None:
        if not part.stamp() or type(part) in self._allowed:
            return
        path, _, version = next(iter(part.stamp().values())).partition("#")
        allowed = {
            spec.model_fields["kind"].default: spec for spec in self._allowed if spec.role == part.role
        }
        if isinstance(part, Unloaded) and path and part.kind in allowed:
            if is_stored:
                return
            raise ForbiddenError(
                f"{part.role}: this server runs other code for '{part.kind}'; use the same file at both ends "
                f"or, if no result changes, set code_version = '{version[:100]}' there"
            )
        names = [*registry.kinds(part.role, ours=True), *allowed]
        if not path and (hint := registry.suggest(part.kind, names)).startswith("did you mean"):
            raise InputError(f"{part.role}.kind", f"there is no {short_repr(part.kind)}; {hint}")
        path = path or (part.kind if ":" in part.kind else "module:Name")
        raise ForbiddenError(
            f"{part.role}: this server does not run {short_repr(part.kind)}; its operator can add it with "
            f"--allow {path[:200]}. Allowed now: {', '.join(names)}"
        )


def refuse_external(task: TaskSpec) -> None:
    """Raise an `InputError` if the server cannot compute this task's fitness."""
    if task.needs.caller:
        raise InputError("task", "only the caller can evaluate an objective; use CreateSearch, Ask and Tell")


def refuse_negative(**fields: int) -> None:
    """Raise an `InputError` for the first field that is below zero."""
    for name, value in fields.items():
        if value < 0:
            raise InputError(name, f"give 0 or more, not {value}")


def _classes_named(name: str) -> list[Any]:
    try:
        if ":" in name:
            roles: list[Any] = [getattr(registry.imported(name, Path()), "role", "task")]
        else:
            roles = [role for role in ROLES if name.lower() in registry.kinds(role)] or ["task"]
        return [registry.load(role, name) for role in roles]
    except InputError as error:
        raise InputError("allow", error.reason) from None
