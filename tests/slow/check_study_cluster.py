import importlib
import socket
import sys

import psutil
import pytest
from distributed import LocalCluster
from own_kinds import SOURCE, as_notebook
from servers import Server, wait_until
from small_studies import ENDLESS, MIXED, UNEVEN, StopStudy, uneven_table

import evowalk
from evowalk.core.execution import cluster
from evowalk.server.app import serving
from evowalk.server.settings import ServerSettings


def busy_workers(dask):
    """The process ids of the workers that are running a batch, cancelled or not."""
    reports = dask.run(lambda dask_worker: (psutil.Process().pid, dask_worker.state.executing_count))
    return [pid for pid, executing in reports.values() if executing]


def test_the_table_is_the_local_one(dask):
    assert evowalk.study(MIXED, cluster=dask.scheduler.address) == evowalk.study(MIXED, workers=1)


def test_a_stored_study_says_that_it_waits_for_a_worker(tmp_path):
    settings = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=0, processes=True, dashboard_address=None, **settings) as empty:
        served = ServerSettings(port=0, data=tmp_path, cluster=empty.scheduler_address)
        with serving(served) as server, evowalk.Client(server.address) as client:
            study_id = client.submit_study(ENDLESS)
            assert "no worker" in wait_until(lambda: client.get_study(study_id).waiting_for)
            empty.scale(1)
            wait_until(lambda: not client.get_study(study_id).waiting_for)


def test_a_cancel_stops_the_running_searches(dask):
    def stop_once_both_work(progress):
        if len(busy_workers(dask)) == 2:
            raise StopStudy

    with pytest.raises(StopStudy):
        evowalk.study(ENDLESS, cluster=dask.scheduler.address, progress=stop_once_both_work)
    wait_until(lambda: not busy_workers(dask))


def test_a_server_runs_its_studies_there(dask, tmp_path):
    with Server(tmp_path / "data", "--cluster", dask.scheduler.address) as server:
        client = server.client()
        assert client.study(MIXED) == evowalk.study(MIXED, workers=1)
        endless = client.submit_study(ENDLESS)
        wait_until(lambda: len(busy_workers(dask)) == 2)
        client.cancel_study(endless)
        wait_until(lambda: not busy_workers(dask))


def test_a_worker_killed_midway_changes_nothing(dask):
    killed = []

    def kill_a_busy_worker(progress):
        if not killed:
            killed.extend(busy_workers(dask)[:1])
            for pid in killed:
                psutil.Process(pid).kill()

    table = evowalk.study(UNEVEN, cluster=dask.scheduler.address, progress=kill_a_busy_worker)
    assert killed
    assert table == uneven_table()


@pytest.mark.parametrize("folder", ["mine", "site-packages"])
def test_workers_get_a_copy_of_a_module_unless_it_is_installed(dask, folder, tmp_path, monkeypatch):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "only_here.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path / folder)
    study = importlib.import_module("only_here").STUDY
    try:
        if folder == "mine":
            assert evowalk.study(study, cluster=dask.scheduler.address) == evowalk.study(study, workers=1)
        else:
            with pytest.raises(cluster.ClusterError, match="No module named 'only_here'"):
                evowalk.study(study, cluster=dask.scheduler.address)
    finally:
        del sys.modules["only_here"]


def test_a_fatal_search_kills_three_workers_and_no_other_search(dask, tmp_path):
    search = {"task": as_notebook()["BowlSpec"](deaths=str(tmp_path / "deaths")), "max_generations": 2}
    starts = [[[gene, gene]] for gene in (0.1, 0.5, 0.2, 0.3, 0.4, 0.6)]
    table = evowalk.study(search=search, grid={"initial_genomes": starts}, cluster=dask.scheduler.address)
    assert (tmp_path / "deaths").read_text() == "xxx"
    assert [(row["row"], "died 3 times" in row["error"]) for row in table.failed] == [(1, True)]


def test_a_missing_scheduler_is_explained_and_nothing_is_overwritten(monkeypatch, tmp_path):
    output = tmp_path / "t.csv"
    output.write_text("earlier")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(cluster.ClusterError, match="no Dask"),
    ):
        evowalk.study(
            MIXED, cluster=f"tcp://127.0.0.1:{silent.getsockname()[1]}", output=output, overwrite=True
        )
    assert output.read_text() == "earlier"
