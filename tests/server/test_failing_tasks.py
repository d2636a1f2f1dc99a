"""A user's task that fails ends its own search, and keeps what that had found."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from servers import wait_until

import evowalk


class QuitterSpec(evowalk.TaskSpec):
    exits: bool

    def problem(self, workers):
        return Quitter(self.exits)


class Quitter(evowalk.Problem):
    lower, upper = (0, 0), (1, 1)

    def __init__(self, exits):
        self.exits, self.calls = exits, 0

    def evaluate(self, genomes, seeds=None):
        self.calls += 1
        if self.calls > 2:
            return sys.exit(3) if self.exits else 1 / 0
        return genomes.sum(axis=1)


@pytest.mark.parametrize(("exits", "cause"), [(True, "SystemExit: 3"), (False, "ZeroDivisionError")])
def test_the_caller_gets_the_cause_and_the_best_so_far(connect, exits, cause):
    client, search = connect(allow=["quitter"]), (QuitterSpec(exits=exits), "random")
    with pytest.raises(evowalk.TaskError, match=cause) as live:
        client.search(*search, max_generations=5)
    assert live.value.result.generations == 1
    with pytest.raises(evowalk.TaskError, match=cause):
        client.result(search_id := client.submit(*search, max_generations=5))
    assert client.get(search_id).state == "failed"


HANGS, HANGING = threading.Event(), threading.Event()


class HangerSpec(evowalk.TaskSpec):
    def problem(self, workers):
        try:
            while HANGS.is_set():
                HANGING.set()
        finally:
            HANGING.clear()
        return Quitter(exits=False)


@pytest.mark.parametrize("call", ["submit", "submit_study", "resume"])
def test_a_task_that_never_starts_gives_up_its_core_when_the_caller_leaves(connect, stack, call):
    client, search = (
        connect(allow=["hanger", "quitter"], cores=1),
        {"task": HangerSpec(), "algorithm": "random"},
    )
    client.submit(**search, name="failed")
    wait_until(lambda: client.get("failed").ended)
    pool = stack.enter_context(ThreadPoolExecutor())
    stack.callback(HANGS.clear)
    HANGS.set()
    arguments = {"submit": search, "submit_study": {"search": search}, "resume": {"search_id": "failed"}}
    with evowalk.Client(client.address) as leaver:
        pool.submit(getattr(leaver, call), **arguments[call])
        wait_until(HANGING.is_set)
    wait_until(lambda: not HANGING.is_set(), seconds=30)
    assert client.search(QuitterSpec(exits=False), "random", max_generations=1).generations == 1
    assert [(job.name, job.state) for job in client.list_jobs()] == [("failed", "failed")]
