"""A user's task that fails ends its own search, and keeps what that had found."""

import sys

import pytest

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
