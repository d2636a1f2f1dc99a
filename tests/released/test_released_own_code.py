"""What 0.2.0 stored of a user's code goes on, unless that code has been edited."""

import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

SERVED = """
import mine
from itertools import islice
from pathlib import Path
from evowalk.client.client import Client
from evowalk.server.app import serving
from evowalk.server.settings import ServerSettings

with serving(ServerSettings(port=0, data=Path("data"), allow=("mine:Swing",))) as server:
    with Client(server.address) as client:
        for name in ("finished", "leased", "model", "policy"):
            count = client.get(name).generations
            assert [each.index for each in islice(client.watch(name), count)] == list(range(count))
        assert client.get("finished").labels
        for name in ("model", "policy"):
            count = client.resume(name).generations
            assert next(client.watch(name, count)).index == count
            client.cancel(name)
        count = client.get("leased").generations
        while client.get("leased").generations == count:
            batch = client.ask("leased")
            client.tell("leased", batch.number, -(batch.genomes**2).sum(axis=1))
"""
MINIMIZED = """
import mine
given = mine.valley, [0, 0, 0, 0]
before = evowalk.minimize(*given, sigma=0.5, seed=0, max_evaluations=120, checkpoint="minimize")
after = evowalk.minimize(*given, sigma=0.5, seed=0, max_evaluations=400, checkpoint="minimize")
assert (before.nfev, after.nfev) == (120, 400) and after.fun < before.fun
assert after.search.history[: before.nit - 1] == before.search.history[:-1]
"""
STUDIED = """
from pathlib import Path
from evowalk.searches.studies.table import StudyTable
written, rows, seen = Path("swing.csv").read_bytes(), StudyTable.from_csv("swing.csv").rows, []
evowalk.study("swing.toml", output="swing.csv", workers=1, progress=seen.append)
assert seen[0].done == 8 and Path("swing.csv").read_bytes() == written
grown = evowalk.study("swing.toml", output="swing.csv", workers=1, replicates=5)
for old, new in zip(rows, (row for row in grown if row["replicate"] < 4), strict=True):
    assert all(new[name] == old[name] for name in old.keys() - {"row"})
assert len(grown) == 10 and not grown.failed and StudyTable.from_csv("swing.csv") == grown
"""


@pytest.fixture
def files(tmp_path):
    return Path(shutil.copytree(Path(__file__).with_name("264fa34"), tmp_path / "files"))


def run(folder, *scripts):
    command = [sys.executable, "-B", "-c", "\n".join(["import evowalk", *scripts])]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_checkpoint_the_study_and_the_data_folder_go_on(files):
    with (files / "mine.py").open("a") as mine:
        mine.write("# A comment changes nothing.\n")
    ran = run(files, MINIMIZED, STUDIED, SERVED)
    assert not ran.returncode, ran.stderr


def test_they_are_refused_to_edited_code(files):
    source = (files / "mine.py").read_text()
    (files / "mine.py").write_text(
        source.replace("100 * (x", "99 * (x").replace("6 * action", "5.9 * action")
    )
    tried = "try:{}\nexcept evowalk.EvowalkError as error:\n    print(error)"
    ran = run(files, *(tried.format(textwrap.indent(each, "    ")) for each in (MINIMIZED, STUDIED, SERVED)))
    assert ran.stdout.count("as its code or data have changed") == 3, ran.stderr


LATER_VERSION = """
from evowalk.searches import recheck
recheck.version = lambda name: "9.0.0"
recheck.reruns.REPEATABLE_RELEASES.clear()
"""
OTHER_DRAWS = """
from evowalk.optimizers.loop import Loop
recheck.Loop = lambda problem, algorithm, spec: Loop(problem, algorithm, spec.model_copy(update={"seed": 5}))
"""


def test_a_later_algorithm_is_not_blamed_on_the_users_code(files):
    ran = run(files, LATER_VERSION, OTHER_DRAWS, STUDIED)
    assert not ran.returncode, ran.stderr
    assert "a search takes another path today" in ran.stderr


SPELLED_OUT = """
import mine
settings = {"seed": 0, "max_evaluations": 120, "checkpoint": "minimize", "algorithm": {"population_size": 16}}
assert evowalk.minimize(mine.valley, [0, 0, 0, 0], 0.5, **settings).nfev == 120
grid = {"task.gravity": list(dict.fromkeys(row["task.gravity"] for row in rows))}
search = {"task": mine.Swing(), "algorithm": {"population_size": 16}, "max_evaluations": 200}
table = evowalk.study(search=search, grid=grid, replicates=5, output="swing.csv", workers=1)
assert table == grown
"""


def test_a_former_default_that_is_spelled_out_goes_on(files):
    ran = run(files, STUDIED, SPELLED_OUT)
    assert not ran.returncode, ran.stderr
