"""A thread that is stuck is stopped wherever it spends its time, and keeps no lock."""

import logging
import os
import queue
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from servers import wait_until

from evowalk.core.errors import Interrupt
from evowalk.core.execution import interrupts
from evowalk.core.execution.threads import Worker


@pytest.fixture(autouse=True)
def _no_grace(monkeypatch):
    monkeypatch.setattr(interrupts, "GRACE_SECONDS", 0.01)
    monkeypatch.setattr(interrupts, "RETRY_SECONDS", 0.001)


def stop_in_loop(step):
    """Stop a worker that repeats `step`, and return its thread."""
    started = threading.Event()

    def loop(pause):
        started.set()
        while True:
            step()

    (worker := Worker()).submit(loop)
    started.wait()
    worker.stop()
    return worker._thread


@pytest.fixture
def handler():
    with Path(os.devnull).open("w") as stream:
        yield logging.StreamHandler(stream)


@pytest.mark.parametrize("kind", ["condition", "log", "queue"])
def test_a_thread_that_is_stopped_while_it_waits_for_a_lock_does_not_keep_it(kind, handler):
    condition, items = threading.Condition(), queue.Queue()

    def enter():
        with condition:
            pass

    lock, step = {
        "condition": (condition, enter),
        "log": (handler.lock, lambda: handler.handle(logging.makeLogRecord({}))),
        "queue": (items.mutex, lambda: items.put(0)),
    }[kind]
    with lock:
        thread = stop_in_loop(step)
        time.sleep(0.05)
    wait_until(lambda: not thread.is_alive())
    assert lock.acquire(blocking=False)
    lock.release()


@pytest.mark.parametrize("kind", ["sleep", "event", "queue", "product"])
def test_a_loop_that_hardly_runs_its_own_lines_is_stopped(kind):
    event, items, matrix = threading.Event(), queue.Queue(), np.eye(100)

    def poll():
        with suppress(queue.Empty):
            items.get(timeout=0.02)

    steps = {
        "sleep": lambda: time.sleep(0.02),
        "event": lambda: event.wait(0.02),
        "queue": poll,
        "product": lambda: matrix @ matrix,
    }
    thread = stop_in_loop(steps[kind])
    wait_until(lambda: not thread.is_alive())
    assert not event._cond._lock.locked()
    assert not items.mutex.locked()


def test_a_loop_that_catches_every_exception_is_stopped():
    def step():
        with suppress(Exception):
            time.sleep(0.02)

    thread = stop_in_loop(step)
    wait_until(lambda: not thread.is_alive())


def test_a_thread_that_moves_on_after_the_look_is_left_alone():
    gate, condition, seen = threading.Lock(), threading.Condition(), []

    def work():
        with suppress(Interrupt):
            seen.append("started")
            gate.acquire()
            with condition:
                seen.append("ended")

    def innermost():
        return sys._current_frames()[thread.ident].f_code.co_name

    def let_it_move_on():
        gate.release()
        wait_until(lambda: innermost() == "__enter__")
        return True

    gate.acquire()
    with condition:
        (thread := threading.Thread(target=work)).start()
        wait_until(lambda: seen)
        assert not interrupts._try_to_raise(thread.ident, let_it_move_on)
    thread.join()
    assert seen == ["started", "ended"]
