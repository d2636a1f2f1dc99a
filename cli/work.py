"""`evowalk work`: computes fitness for a server's search by running any program on each genome."""

import logging
import math
import time
from contextlib import closing, suppress
from functools import partial
from typing import Annotated, Any

import typer
from grpc import StatusCode

from ..client.errors import ServiceError
from ..core.errors import InputError, TaskError
from ..searches.progress import progress_bar
from ..searches.store import Lease
from ..searches.store.retry import retry_while_full
from . import job_format
from .connect import Client, with_client
from .external_program import Program
from .options import IdArgument

_log = logging.getLogger("evowalk")


@with_client
def work(
    client: Client,
    search_id: IdArgument,
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND", help="The program and its arguments.")
    ],
    pattern: Annotated[
        str | None,
        typer.Option(
            metavar="REGEX",
            help=r"Take the answer from the last match of this, such as 'cost = (\S+)', in any line.",
        ),
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Stop a run that takes longer, and count it as failed."),
    ] = None,
    max_failures: Annotated[
        int,
        typer.Option(min=1, help="After this many failures in a row, stop unless the program still works."),
    ] = 10,
    wait_for_server: Annotated[
        float,
        typer.Option(min=0, metavar="SECONDS", help="How long to wait for a server that has gone away."),
    ] = 900,
) -> None:
    """Compute fitness for a stored search with a program. Start any number of workers, on any machines.

    The program is run once for each genome, which it reads as one line of numbers with spaces between. Its
    answer is the last line that it prints: one number, or JSON such as {"fitness": 1, "cost": 2}. With any
    other last line, or an exit status other than 0, the run has failed. It then ranks last, once the program
    has shown that it can work. For a noisy objective, EVOWALK_SEED holds the seed of its random numbers.
    """
    if timeout is not None and not timeout > 0:
        raise InputError("--timeout", f"give more than 0 seconds, not {timeout:g}")
    program, client.reconnect_seconds = Program(command, timeout, pattern), wait_for_server
    if not (search := client.get_job(search_id, full=False)).external:
        raise InputError("ID", f"the server runs this {search.kind} itself; submit one with --task objective")
    worker = _Worker(client, search.id, program, max_failures)
    worker.run()
    typer.echo(f"This worker gave {worker.answers:,} answers.", err=True)
    typer.echo(job_format.details(client.get(search.id)))


class _Worker:
    """Answers leases. A genome that fails ranks last, but a program that always fails stops the worker."""

    def __init__(self, client: Client, search_id: str, program: Program, max_failures: int) -> None:
        self.answers = 0
        self._client, self._search_id, self._program = client, search_id, program
        self._max_failures, self._failures = max_failures, 0
        self._last_success: Lease | None = None

    def run(self) -> None:
        unwanted = self._program.unwanted
        leases = self._client.leases(self._search_id, unwanted=unwanted.set)
        with closing(leases), progress_bar() as show:
            for lease in leases:
                unwanted.clear()
                if (scores := self._answer_for(lease)) is None:
                    self._client.renew(lease, 0)
                    continue
                search = retry_while_full(
                    partial(self._client.tell, self._search_id, lease, scores), _wait, ServiceError
                )
                self.answers += 1
                if search.latest:
                    show(search.latest)

    def _answer_for(self, lease: Lease) -> Any:
        """Return the answer for a lease, or `None` if it is better left to others."""
        try:
            scores = self._scores(lease)
        except TaskError as error:
            if self._program.unwanted.is_set():
                return None
            self._failures += 1
            if self._failures >= self._max_failures:
                self._check_program(error)
            outcome = "ranks last" if self._last_success else "is given back, as the program has yet to work"
            _log.warning(
                "The program %s. Row %d of batch %d %s.", error, lease.rows[0], lease.number, outcome
            )
            return [math.nan] if self._last_success else None
        self._last_success, self._failures = lease, 0
        return scores

    def _check_program(self, error: TaskError) -> None:
        """Raise, unless the program still works on the last genome that it succeeded with."""
        with suppress(TaskError):
            if self._last_success:
                self._scores(self._last_success)
                self._failures = 0
                return
        if not self._program.unwanted.is_set():
            remedy = "mend it, or let it print nan for a genome that has no fitness"
            raise TaskError(f"the program failed {self._failures} times in a row, and last {error}; {remedy}")

    def _scores(self, lease: Lease) -> Any:
        return self._program.scores(lease.genomes[0], None if lease.seeds is None else int(lease.seeds[0]))


def _wait(error: Any, waits: int) -> None:
    """An answer may have cost hours, so it waits for room on the server."""
    if error.code != StatusCode.RESOURCE_EXHAUSTED:
        raise error
    if not waits:
        _log.warning("The answer waits, as %s.", error)
    time.sleep(1)
