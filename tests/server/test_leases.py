"""Many workers on one search."""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from commands import run_command
from servers import refused

import evowalk
from evowalk.cli.external_program import Program
from evowalk.client.client import Client
from evowalk.server.app import serving
from evowalk.server.settings import ServerSettings

BOX = {"lower": [-1] * 3, "upper": [1] * 3}
FOUR = {"kind": "random", "population_size": 4}
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the programs are shell scripts")


def scores(genomes, seeds=None):
    noise = 0 if seeds is None else seeds % 97 / 970
    return {"fitness": np.square(genomes).sum(axis=1) + noise, "first": genomes[:, 0]}


def part_of(lease, places):
    return lease._replace(rows=lease.rows[places], genomes=lease.genomes[places])


@pytest.mark.parametrize(("algorithm", "noisy"), [("auto", False), ("cmaes", True)])
def test_the_history_does_not_depend_on_who_answers_or_when(connect, algorithm, noisy):
    client, rng = connect(), random.Random(algorithm)
    search = {
        "task": evowalk.objective(**BOX, noisy=noisy),
        "algorithm": algorithm,
        "seed": 3,
        "max_evaluations": 120,
    }
    whole, shared, held, told = client.submit(**search), client.submit(**search), [], []
    while not client.get(whole).ended:
        batch = client.ask(whole)
        client.tell(whole, batch.number, scores(batch.genomes, batch.seeds))
    while not client.get(shared).ended:
        # Half of the leases have expired at once, so their rows go to several workers.
        held += filter(
            None, [client.lease(shared, rng.randint(1, 20), rng.choice([0, 60])) for _ in range(2)]
        )
        lease = held.pop(rng.randrange(len(held)))
        told.append(lease)
        backwards = part_of(lease, slice(None, None, -1))
        seeds = None if lease.seeds is None else lease.seeds[::-1]
        client.tell(shared, backwards, scores(backwards.genomes, seeds))
        again = rng.choice(told)
        client.tell(shared, again, np.full(len(again.rows), 1e9))
    assert client.result(shared) == client.result(whole)
    assert client.lease(shared) is None


def test_a_lease_expires_unless_it_is_renewed_and_an_idle_worker_is_woken(connect):
    client = connect()
    search_id = client.submit(evowalk.objective(**BOX), FOUR)
    renewed, expired = client.lease(search_id, 3, 0.2), client.lease(search_id, 3, 0.3)
    assert client.renew(renewed, 600)
    assert client.lease(search_id, 4, wait_seconds=60).rows.tolist() == expired.rows.tolist() == [3]
    assert client.lease(search_id) is None
    client.renew(part_of(renewed, [1]), 0)
    assert client.lease(search_id, 4).rows.tolist() == [1]
    client.tell(search_id, expired, [1])
    assert not client.renew(expired)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.lease, search_id, wait_seconds=60)
        assert client.tell(search_id, renewed, [2, 3, 4]).latest.mean_fitness == 2.5
        assert waiting.result().number == 1


def test_leases_and_answers_outlast_a_restart(tmp_path, monkeypatch):
    monkeypatch.setattr("evowalk.searches.store.leases.GRACE_SECONDS", 0.1)
    settings = ServerSettings.parse({"port": 0, "data": tmp_path})
    with serving(settings) as at, Client(at.address) as client:
        search_id = client.submit(evowalk.objective(**BOX), FOUR)
        client.tell(search_id, client.lease(search_id), {"fitness": [7], "cost": [2]})
        long, short = client.lease(search_id, 2, 600), client.lease(search_id, 1, 0.1)
    with serving(settings) as at, Client(at.address) as client:
        again = client.lease(search_id, 4, wait_seconds=60)
        assert (again.rows.tolist(), again.genomes.tolist()) == ([3], short.genomes.tolist())
        client.tell(search_id, long, [1, 2])
        assert client.tell(search_id, short, [np.nan]).latest.non_finite == 1
        assert (client.cancel(search_id).best_fitness, client.get(search_id).summary.measures) == (
            7,
            {"cost": 2},
        )


def test_a_whole_batch_may_be_told_among_leases(connect):
    client = connect()
    search_id = client.submit(evowalk.objective(**BOX), FOUR)
    lease = client.lease(search_id, 2)
    assert client.tell(search_id, client.ask(search_id).number, [1, 2, 3, 4]).best_fitness == 4
    assert client.tell(search_id, lease, [9, 9]).best_fitness == 4
    assert client.lease(search_id, 9).rows.tolist() == [0, 1, 2, 3]


def test_a_late_answer_does_not_go_to_the_search_that_has_taken_the_name(connect):
    client = connect()
    client.submit(evowalk.objective(**BOX), FOUR, name="bowl")
    lease = client.lease("bowl", 4)
    client.delete("bowl")
    client.submit(evowalk.objective(**BOX), FOUR, name="bowl")
    with refused("NOT_FOUND"):
        client.tell("bowl", lease, [1, 2, 3, 4])
    assert client.get("bowl").generations == 0


def test_bad_terms_are_refused_and_change_nothing(connect):
    client = connect()
    search_id = client.submit(evowalk.objective(**BOX), FOUR)
    lease = client.lease(search_id, 2)
    for field, call in [
        ("max_genomes", lambda: client.lease(search_id, 0)),
        ("max_genomes", lambda: client.lease(search_id, 2**40)),
        ("lease_seconds", lambda: client.lease(search_id, 1, np.nan)),
        ("wait_seconds", lambda: client.lease(search_id, wait_seconds=-1)),
        ("fitness", lambda: client.tell(search_id, lease, [1])),
        ("rows", lambda: client.tell(search_id, lease._replace(rows=[0, 4]), [1, 2])),
        ("rows", lambda: client.renew(lease._replace(rows=[-1]))),
        ("batch", lambda: client.tell(search_id, lease._replace(number=1), [1, 2])),
    ]:
        with pytest.raises(evowalk.InputError, match=f"^{field}: "):
            call()
    assert client.lease(search_id, 4).rows.tolist() == [2, 3]
    with refused("FAILED_PRECONDITION"):
        client.lease(client.submit(max_generations=0))


def test_the_loop_keeps_its_lease_and_gives_it_back_when_it_is_left(connect):
    client = connect()
    search_id = client.submit(evowalk.objective(**BOX), FOUR)
    for _ in client.leases(search_id, 4):
        assert client.lease(search_id, wait_seconds=1.3) is None
        break
    assert client.lease(search_id, 4).rows.tolist() == [0, 1, 2, 3]


def test_the_callers_time_counts_towards_max_seconds(connect):
    client = connect()
    search_id = client.submit(evowalk.objective(**BOX), FOUR, max_seconds=0.2)
    time.sleep(0.25)
    assert client.tell(search_id, client.ask(search_id), range(4)).summary.stop_reason == "max_seconds"


@pytest.mark.parametrize(
    ("script", "answer"),
    [
        ("echo start; seq 20000; cut -d' ' -f2; echo; echo ' '", {"fitness": 1e-300}),
        ("printf '10%%\\r%s\\r\\n' $EVOWALK_SEED", {"fitness": 7}),
        ("""echo '{"level": "info"}'; echo '{"fitness": 2, "cost": 3}'""", {"fitness": 2, "cost": 3}),
        ("""echo '{"fitness": 2}'; echo '{"level": "info"}'""", "last line must be one number"),
        (r"printf '\357\273\277  -1.5D+02\r\n\r\n'", {"fitness": -150}),
        ("echo 1; echo -Infinity", {"fitness": -np.inf}),
        ("echo 1; printf 2; sleep 1.5 &", {"fitness": 2}),
        *[(f"echo 0; echo '{last}'", "last line") for last in ("NA", "1 2", "1,5", "1_0", "****", "done")],
        ("echo 0; head -c 1200000 /dev/zero | tr '\\0' 1", "too long"),
        ("true", "printed nothing"),
        ("echo 1; exit 3", "status 3"),
        ("echo f = 1", "answered 'f = 1'"),
        ("""echo '{"fitness": "high"}'""", "unfit answer"),
        ("sleep 600 & wait", "stopped after 0.5 s"),
    ],
)
def test_what_a_program_may_print(script, answer):
    program, genome = (
        Program(["sh", "-c", script], 0.5 if "wait" in script else None),
        np.array([0.1, 1e-300]),
    )
    if isinstance(answer, str):
        with pytest.raises(evowalk.TaskError, match=answer):
            program.scores(genome, 7)
    else:
        assert program.scores(genome, 7) == answer


def test_a_pattern_picks_the_answer_from_its_last_match():
    def scores(script, pattern=r"cost = (\S*)"):
        return Program(["sh", "-c", script], None, pattern).scores(np.zeros(1), None)

    assert scores("echo cost = 1; echo cost = 2 cost = 3e1 J; echo 4") == {"fitness": 30}
    assert np.isnan(scores("echo cost = 1; echo cost = -nan")["fitness"])
    for script in ("echo cost = 1; echo cost = NA", "echo cost = 1; echo cost = '' J", "echo 1"):
        with pytest.raises(evowalk.TaskError, match="--pattern"):
            scores(script)
    for pattern in ("(", "cost", "(a)(b)"):
        with pytest.raises(evowalk.InputError, match="one group"):
            scores("echo 1", pattern)


def test_a_broken_program_spoils_nothing_and_a_bad_genome_ranks_last(serve, stack, capsys):
    address = serve().address
    client = stack.enter_context(Client(address))
    search = {"algorithm": FOUR, "seed": 0, "max_generations": 3}
    client.submit(evowalk.objective(**BOX), name="mine", **search)
    work = ["work", "mine", "--server", address, "--max-failures", 4, "--"]
    assert run_command(*work, "sh", "-c", "exit 1") == 1
    assert "failed 4 times in a row" in capsys.readouterr().err
    assert run_command(*work, "no-such-program") == 2
    assert run_command(*work, "awk", "$1 > 0 { exit 1 } { print $2 }") == 0
    local = evowalk.objective(lambda genomes: np.where(genomes[:, 0] > 0, np.nan, genomes[:, 1]), **BOX)
    assert client.result("mine").history == evowalk.search(local, **search).history
