"""The executor's rules, on threads and processes. `slow/check_executor.py` has those that take longer."""

import os
import pickle
import threading
from collections import Counter, deque
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from servers import wait_until
from threadpoolctl import threadpool_info, threadpool_limits

import evowalk
from evowalk.core.errors import CancelledError
from evowalk.core.execution.executor import MAX_CRASHES, Executor, on_threads
from evowalk.core.execution.payload import Payload, dumps
from evowalk.core.execution.processes import CrashError
from evowalk.core.execution.threads import Worker


class Numbers:
    def __init__(self, count, size):
        self.waiting, self.size = deque(range(count)), size

    def take(self, workers):
        return [self.waiting.popleft() for _ in range(min(self.size, len(self.waiting)))]

    def arguments(self, batch):
        return (batch,)

    def settle(self, batch, call):
        return [(item, call.exception() is None) for item in batch]


@given(st.integers(0, 20), st.integers(1, 6), st.integers(1, 4), st.sets(st.integers(0, 19), max_size=3))
def test_only_fatal_items_fail_and_each_after_three_crashes(count, size, width, fatal):
    tries = Counter()

    def work(pause, batch):
        tries.update(batch)
        if fatal.intersection(batch):
            raise CrashError("died")

    with closing(on_threads(width)) as executor:
        ended = executor.run(Payload(work), Numbers(count, size), lambda: None)
        outcomes = sorted(outcome for outcomes in filter(None, ended) for outcome in outcomes)
    assert outcomes == [(item, item not in fatal) for item in range(count)]
    assert all(tries[item] == MAX_CRASHES for item in fatal if item < count)


def test_no_work_waits_for_a_worker_that_is_still_starting():
    class Slow(Worker):
        is_ready = False

        def _run(self, function, arguments):
            released.wait()

    released = threading.Event()
    with closing(Executor(lambda slot: Slow() if slot else Worker(), 2)) as executor:
        ended = executor.run(Payload(lambda pause, batch: None), Numbers(5, 1), lambda: None, warm_up=True)
        assert len(list(filter(None, ended))) == 5
    released.set()


def test_an_endless_loop_on_a_thread_is_stopped():
    threads = []

    def work(pause):
        threads.append(threading.current_thread())
        while True:
            pass

    def pause():
        if threads:
            raise CancelledError

    with pytest.raises(CancelledError):
        on_threads(1).map(Payload(work), [()], pause)
    wait_until(lambda: not threads[0].is_alive())


def blas_threads():
    return {library["num_threads"] for library in threadpool_info()}


def test_the_user_s_code_has_one_blas_thread_and_the_script_gets_its_own_back():
    task = evowalk.objective(lambda x: max(blas_threads()), start=[0], sigma=1, vectorized=False)
    environment = dict(os.environ)
    evowalk.search(task, max_evaluations=2)  # It may load libraries.
    with threadpool_limits(2):
        before = blas_threads()
        assert 2 in before
        assert evowalk.search(task, max_evaluations=2).best_fitness == 1
        assert evowalk.evaluate(np.zeros((1, 1)), task) == 1
        assert evowalk.study(search={"task": task, "max_evaluations": 2}, workers=1)["best_fitness"] == 1
        assert blas_threads() == before
    assert dict(os.environ) == environment


def test_a_copied_function_knows_its_file_as_tracing_and_error_messages_need():
    def outer():
        return lambda: None

    copy = pickle.loads(dumps(outer))
    assert copy is not outer
    assert copy.__code__.co_filename == copy().__code__.co_filename == __file__
