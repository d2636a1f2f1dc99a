"""`evowalk work` on a program that takes 100 ms: one worker, against eight of which one is killed."""

import subprocess
import time

from harness import print_table, processor
from places import EVOWALK, scratch_server, wait_until

import evowalk

TASK = evowalk.objective(start=[1.0] * 10, sigma=0.5, minimize=True)
# It notes each call in the file $0, and prints the sum of squares.
PROGRAM = """printf . >> "$0"; sleep 0.1; exec awk '{ for (i = 1; i <= NF; i++) s += $i * $i; print s }'"""


def run(server, algorithm, workers, evaluations):
    """Return the evaluations a second, from the first call to the search's end, and the calls wasted."""
    client = server.client()
    search_id = client.submit(TASK, algorithm, seed=0, max_evaluations=evaluations)
    (calls := server.data.with_name(search_id)).touch()
    command = [*EVOWALK, "work", search_id, "--server", server.address, "--", "sh", "-c", PROGRAM, calls]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    processes = [subprocess.Popen(command, **quiet) for _ in range(workers)]
    wait_until(lambda: calls.stat().st_size)
    began = time.time()
    if workers > 1:
        wait_until(lambda: calls.stat().st_size > evaluations / 3)
        processes[0].kill()
    made = client.result(search_id, progress=False).evaluations
    seconds = client.get(search_id).updated_at - began
    for process in processes:
        process.wait()
    return made / seconds, calls.stat().st_size / made - 1


def rows(server):
    alone, _ = run(server, "auto", 1, 100)
    for label, algorithm in {
        "`auto`, population_size 56": {"kind": "auto", "population_size": 56},
        "`cmaes`, population_size 100": {"kind": "cmaes", "population_size": 100},
        "`auto` as it is": "auto",
    }.items():
        rate, wasted = run(server, algorithm, 8, 1000)
        yield label, f"{rate:.1f} against {alone:.1f}", f"{rate / alone:.1f}×", f"{wasted:.1%}"


if __name__ == "__main__":
    print(processor())
    with scratch_server() as running:
        print_table(
            ["Algorithm", "Evaluations a second", "Against one worker", "Calls wasted"], rows(running)
        )
