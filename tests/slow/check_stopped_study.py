"""`evowalk study`, stopped by a signal. Its first report of progress takes seconds to come."""

import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
from servers import wait_until

import evowalk
from evowalk.searches.studies.journal import LocalJournal

COMMAND = [sys.executable, "-m", "evowalk.cli", "study"]
# The first cell ends at once, and the second never.
STUDY = """seed = 0
replicates = 3

[search]
algorithm = { kind = "ga", population_size = 10 }

[grid]
max_generations = [2, 1_000_000_000]
"""


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130), (signal.SIGHUP, 130)]
)
def test_stopping_it_keeps_finished_rows_and_leaves_no_worker(tmp_path, monkeypatch, stop, status):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.toml").write_text(STUDY)
    with subprocess.Popen([*COMMAND, "s.toml", "--workers=2"], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("3 of 6 searches") and "left" in line)
        children = psutil.Process(process.pid).children()
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == status
    assert children
    wait_until(
        lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in children)
    )

    with closing(LocalJournal(tmp_path / "s.csv")) as journal:
        assert sorted(row["row"] for row in journal.rows()) == [0, 1, 2]
    seen = []
    resumed = evowalk.study("s.toml", grid={"max_generations": [2]}, output="s.csv", progress=seen.append)
    assert seen[0].done == 3
    assert resumed == evowalk.study("s.toml", grid={"max_generations": [2]}, workers=1)
