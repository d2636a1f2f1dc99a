"""Decides what a request may run, before anything is built from it."""

from collections.abc import Iterable
from reprlib import repr as short_repr
from typing import Any

from ..client.errors import ForbiddenError
from ..client.limits import MAX_SPEC_BYTES
from ..client.spec_messages import read_fields
from ..core.errors import InputError
from ..core.problem import TaskSpec
from ..searches.spec import SearchSpec
from .settings import DEFAULT_ENV_IDS


class Admission:
    """Turns callers' messages into specs that read no file and import only what the operator has listed."""

    def __init__(self, extra_env_ids: Iterable[str] = ()) -> None:
        self._env_ids = (*DEFAULT_ENV_IDS, *extra_env_ids)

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
        self.check(spec.task)
        return spec

    def check(self, task: TaskSpec) -> None:
        """Raise `ForbiddenError` if the task has a Gymnasium id that is not listed, letter for letter."""
        env_id = getattr(task, "env_id", None)
        if env_id is not None and env_id not in self._env_ids:
            raise ForbiddenError(
                f"task.env_id: this server does not run {short_repr(env_id)}; its operator can add it with "
                f"--allow-env. Allowed now: {', '.join(self._env_ids)}"
            )


def is_external(task: TaskSpec) -> bool:
    """Return whether the caller computes this task's fitness. No function crosses the wire."""
    return task.kind == "objective"


def refuse_external(task: TaskSpec) -> None:
    """Raise an `InputError` if the server cannot compute this task's fitness."""
    if is_external(task):
        raise InputError("task", "only the caller can evaluate an objective; use CreateSearch, Ask and Tell")
