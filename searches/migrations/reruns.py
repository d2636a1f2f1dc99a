"""What it takes to run a search of an earlier release again from its seed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ...core.problem import Problem
from ...optimizers.stages import stages_of

# Today's code repeats the searches of these releases, as `tests/released` shows. Take a release out when an
# algorithm or the compiler's rounding changes: a rerun that then finds another winner is not held against
# the user's code. Searches for policies are repeated from no release.
REPEATABLE_RELEASES = {"0.2.0"}
# These gave seeds of 48 bits to users' code.
LONG_SEED_RELEASES = {"0.1.0", "0.2.0"}


@contextmanager
def long_seeds(problem: Problem) -> Iterator[None]:
    """Give a problem such seeds. NumPy's older generators refuse them, which just ends the block."""
    stages = [stage for stage in stages_of(problem) if not stage.takes_long_seeds]
    for stage in stages:
        stage.takes_long_seeds = True
    try:
        with suppress(ValueError):
            yield
    finally:
        for stage in stages:
            stage.takes_long_seeds = False
