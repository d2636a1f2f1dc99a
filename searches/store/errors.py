"""The ways in which the store refuses a request."""

from ...core.errors import EvowalkError


class StoreError(EvowalkError):
    """The stored data cannot be used."""


class StoreFullError(StoreError):
    """The disk is full or the quota is reached. What was stored before is intact."""


class InUseError(StoreError):
    """Another process holds the file."""


class DamagedError(StoreError):
    """Stored data is missing, or is not what was written."""


class NotFoundError(StoreError):
    """No job has this id."""


class ConflictError(StoreError):
    """A request repeats an earlier one, but with other contents."""


class JobStateError(StoreError):
    """The job has ended, or is not of the kind that the request needs."""
