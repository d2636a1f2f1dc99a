import os
import pty
import re
import sys
from itertools import count

import pytest

import evowalk
from evowalk.searches import progress

BOX = {"lower": [0] * 2, "upper": [1] * 2}
TASK = evowalk.objective(lambda genomes: genomes.sum(axis=1), **BOX)


@pytest.fixture
def slow_clock(monkeypatch):
    monkeypatch.setattr(progress, "monotonic", count().__next__)


def on_a_terminal(monkeypatch, work):
    screen, terminal = pty.openpty()
    with os.fdopen(terminal, "w", encoding="utf-8") as file, os.fdopen(screen, "rb", 0) as shown:
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stderr", file)
            patch.setenv("TERM", "xterm")
            work()
        print("end", file=file, flush=True)
        text = b""
        while b"end" not in text:
            text += shown.read(10_000)
    return [line.strip() for line in text.decode().splitlines() if line.strip()][:-1]


def search(task=TASK, **options):
    return evowalk.stream(task, "ga", seed=0, max_generations=4).result(**options)


def test_a_bar_fills_in_a_terminal_and_a_search_within_shows_none(monkeypatch, slow_clock):
    nested = evowalk.objective(lambda genomes: genomes.sum(axis=1) + search().best_fitness, **BOX)
    lines = on_a_terminal(monkeypatch, lambda: search(nested))
    drawn = re.findall(r"(\d+)%.*generation (\d)", "\n".join(lines))
    assert list(dict.fromkeys(drawn)) == [(str(25 * index), str(index)) for index in range(5)]


def test_a_log_a_short_search_and_one_that_asks_not_to_show_nothing(monkeypatch, capsys, slow_clock):
    search()
    assert capsys.readouterr() == ("", "")
    assert on_a_terminal(monkeypatch, lambda: search(progress=False)) == []
    monkeypatch.setattr(progress, "monotonic", lambda: 0)
    assert on_a_terminal(monkeypatch, search) == []


def test_a_function_gets_each_generation_and_anything_else_is_refused():
    seen = []
    assert search(progress=seen.append).history == seen
    with pytest.raises(evowalk.InputError, match="progress: give True"):
        search(progress="yes")
