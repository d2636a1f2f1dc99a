"""Compiled, ordinary Python means what it means with `compiled=False`."""

import inspect
import math
import random
import signal

import model_snippets
import numpy as np
import pytest
from model_snippets import GENOMES, SNIPPETS, TABLE, assert_compiles_to_the_same, model_of
from random_code import random_snippet

import evowalk
from evowalk.core.execution.workers import Workers

LOG = []
# Python itself runs these, and cannot list the ways through them, or index its lists by the state.
NEED_SOURCE = {
    "while_loops",
    "newtons_method",
    "nested_loops_on_the_state",
    "indices_from_the_state",
    "dicts",
    "lookups",
    "ranges_from_the_state",
    "objects",
    "the_nearest_hit",
    "lists_whose_length_depends_on_the_state",
}
QUICK = [each for each in SNIPPETS if "long" not in each.__name__ and each.__name__ != "runge_kutta"]


@pytest.mark.parametrize("snippet", SNIPPETS, ids=lambda each: each.__name__)
def test_ordinary_python_compiles(snippet):
    assert_compiles_to_the_same(snippet)


@pytest.mark.parametrize("seed", range(1, 5))
def test_random_code_compiles(seed):
    assert_compiles_to_the_same(random_snippet(seed)[0])


@pytest.mark.parametrize("name", ["math_functions", "dicts", "masks", "random_numbers"])
def test_a_second_evaluation_traces_nothing(name):
    model = model_of(getattr(model_snippets, name))
    first, second = (model().problem(Workers(1)).program for _ in range(2))
    assert first is second


def typed_at_a_prompt(snippet):
    names = dict(vars(model_snippets), snippet=lambda function: function)
    exec(inspect.getsource(snippet), names)
    return names[snippet.__name__]


@pytest.mark.parametrize("snippet", QUICK, ids=lambda each: each.__name__)
def test_code_without_a_file_works_too(snippet, caplog):
    assert_compiles_to_the_same(typed_at_a_prompt(snippet))
    assert ("plain Python" in caplog.text) == (snippet.__name__ in NEED_SOURCE)


def never_ends(s):
    while s.x < 9:
        s.y += 1


def never_begins(s):
    while True:
        pass


def overruns(s):
    return TABLE[int(s.x * 30)]


def overruns_a_slice(s):
    return TABLE[int(s.x) : int(s.x) + 2]


def keeps_a_log(s):
    LOG.append(s.x)


def changes_a_table(s):
    TABLE[0] = s.x


def draws_elsewhere(s):
    return random.random()


def draws_without_a_seed(s):
    return np.random.default_rng().normal()


def takes_eigenvalues(s):
    return np.linalg.eigvalsh(s.m)


def complains(s):
    if s.x > 2:
        raise ValueError("too far")
    return 0


def names_a_leg(s):
    return {"leg1": 1.0}.get(f"leg{int(s.x)}", 0.0)


def lists_a_range(s):
    return len(list(range(int(s.x))))


def misspells(s):
    return s.z


def forgets_a_case(s):
    return math.sin(s.x if s.x > 0 else None)


@pytest.mark.parametrize(
    ("snippet", "message"),
    [
        (never_ends, "is stuck at .*`while s.x < 9:`"),
        (never_begins, "is stuck at .*`while True:`"),
        (overruns, r"IndexError at .*`return TABLE\[int.*length of 50"),
        (overruns_a_slice, "IndexError at .*limit it with min and max"),
        (keeps_a_log, "`LOG.append.*keep what changes in `state`"),
        (changes_a_table, "`TABLE.*add it to `state`"),
        (draws_elsewhere, "`return random.random.*`s.rng`"),
        (draws_without_a_seed, "`return np.random.*`s.rng`"),
        (takes_eigenvalues, "cannot be compiled at .*eigvalsh.*compiled=False"),
        (complains, "ValueError at .*`raise ValueError.*: too far"),
        (names_a_leg, "text that is made from the state"),
        (lists_a_range, "loop over it with `for`"),
        (misspells, "AttributeError at .*`return s.z`.*add it to `state`"),
        (forgets_a_case, "TypeError at .*`return math.sin"),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_an_error_names_its_line(snippet, message):
    with pytest.raises(evowalk.TaskError, match=message):
        evowalk.evaluate(GENOMES, model_of(snippet)())
    assert (LOG, TABLE[0]) == ([], 0)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer")
def test_a_signal_stops_a_long_loop():
    def counts(s):
        for _ in range(10**14):
            s.x = math.sin(s.x)
        return s.x

    problem = model_of(counts)().problem(Workers(1))
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.5)
    with pytest.raises(KeyboardInterrupt):
        problem.evaluate(GENOMES)
    signal.signal(signal.SIGVTALRM, before)
