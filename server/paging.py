"""Lists stored jobs, a page at a time."""

from collections.abc import Callable
from typing import Any

from ..client.limits import CHUNK_BYTES, DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE
from ..core.errors import InputError
from ..searches.store.store import JobT, Store


def page(
    store: Store, kind: type[JobT], request: Any, message: Callable[[JobT], Any]
) -> tuple[list[Any], str]:
    """Return the messages of the jobs that a request asks for, and the token of the next page or ""."""
    if request.page_size < 0:
        raise InputError("page_size", f"give 0 or more, not {request.page_size}")
    most, size = min(request.page_size or DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE), 0
    messages: list[Any] = []
    for job in store.jobs(kind, request.page_token):
        size += (listed := message(job)).ByteSize()
        if len(messages) == most or (messages and size > CHUNK_BYTES):
            return messages, str(job.number)
        messages.append(listed)
    return messages, ""
