import json
import subprocess
import time

import grpc
import pytest
from google.protobuf import json_format
from hypothesis import example, given, settings
from hypothesis import strategies as st
from servers import EVOWALK, Server, wait_until
from small_studies import ENDLESS, MIXED, UNEVEN, StopStudy, stop_after_first_rows, uneven_table

import evowalk
from evowalk.client.errors import ServiceError
from evowalk.core.errors import InputError
from evowalk.searches.studies.table import StudyTable
from evowalk.v1 import study_service_pb2 as pb
from evowalk.v1.study_service_pb2_grpc import StudyServiceStub

Code = grpc.StatusCode
# The first cell ends at once, and the second never.
HALF_ENDLESS = {
    "search": {"algorithm": "ga"},
    "grid": {"max_generations": [1, 10**9]},
    "replicates": 3,
    "seed": 0,
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("studies") / "data", "--cores", "2") as server:
        yield server


@pytest.fixture
def client(server):
    client = server.client()
    yield client
    for study in list(client.list_studies()):
        client.delete_study(study.id)


@pytest.fixture(scope="module")
def stub(server):
    return StudyServiceStub(server.channel())


def create(stub, spec):
    return stub.CreateStudy(json_format.ParseDict({"spec": spec}, pb.CreateStudyRequest())).study


@pytest.mark.parametrize(
    "spec",
    [
        MIXED,
        {
            "search": {
                "task": {"kind": "oscillator", "neurons": 2, "rhythm": False},
                "algorithm": "cea",
                "max_generations": 3,
            },
            "grid": {
                "task.target": ["sine", [0.25] * 99 + [1]],
                "max_evaluations": [None, 2**63 - 1],
                "task.teacher_forcing": [False],
            },
            "seed": 2**63 - 1,
        },
    ],
)
def test_the_table_is_the_local_one_byte_for_byte(client, spec, tmp_path):
    client.study(spec, output=tmp_path / "there.csv")
    evowalk.study(spec, output=tmp_path / "here.csv", workers=1)
    assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()
    assert not list(client.list_studies())


def test_the_command_runs_there(server, tmp_path):
    (tmp_path / "s.toml").write_text('replicates = 2\n[search]\nalgorithm = "ga"\nmax_generations = 2')
    subprocess.run([*EVOWALK, "study", "s.toml", "--server", server.address], cwd=tmp_path, check=True)
    table = StudyTable.from_csv(tmp_path / "s.csv")
    assert table == evowalk.study(tmp_path / "s.toml", seed=table.rows[0]["study_seed"], workers=1)
    assert "study finished" in [line["event"] for line in server.log()]


def test_a_plain_grpc_client_gets_whole_rows(stub, client):
    search = {"algorithm": {"ga": {"population_size": 5}}, "max_generations": 1}
    study = create(stub, {"search": search, "grid": [{"path": "task.angle_sensor", "values": [False, True]}]})
    responses = list(stub.WatchStudy(pb.WatchStudyRequest(study_id=study.id)))
    rows = sorted((row for response in responses for row in response.rows), key=lambda row: row.row)
    assert [(row.grid["task.angle_sensor"].bool_value, len(row.best_genome)) for row in rows] == [
        (False, 15),
        (True, 18),
    ]
    assert responses[0].spec.seed == study.seed < 2**53
    assert responses[-1].study.done == 2
    columns = set(client.study_table(study.id).columns) - {
        "task.angle_sensor",
        "spec",
        "study_seed",
        "checksum",
        *(name for row in rows for name in row.measures),
    }
    of_users_code = {"recheck_samples"}
    assert (
        columns == set(pb.StudyRow.DESCRIPTOR.fields_by_name) - {"grid", "winner", "measures"} - of_users_code
    )


def test_a_request_id_makes_one_study(client, stub):
    first = client.submit_study(MIXED, seed=None, request_id="mine")
    assert client.submit_study(MIXED, seed=None, request_id="mine") == first
    with pytest.raises(ServiceError, match="has another spec") as refused:
        client.submit_study(MIXED, seed=None, replicates=1, request_id="mine")
    assert refused.value.code == Code.ALREADY_EXISTS
    second = client.submit_study(ENDLESS)
    page = stub.ListStudies(pb.ListStudiesRequest(page_size=1))
    rest = stub.ListStudies(pb.ListStudiesRequest(page_token=page.next_page_token))
    assert [study.id for study in (*page.studies, *rest.studies)] == [second, first]


def test_a_study_shares_the_cores_and_keeps_its_rows_when_cancelled(client):
    study_id = client.submit_study(HALF_ENDLESS)
    wait_until(lambda: client.get_study(study_id).done == 3)
    assert client.get_study(study_id).seconds_left > 0
    assert client.search(algorithm="ga", max_generations=2).generations == 2
    assert client.cancel_study(study_id).state == "cancelled"
    assert client.study_table(study_id)["row"].tolist() == [0, 1, 2]
    client.delete_study(study_id)
    with pytest.raises(ServiceError, match="there is no study"):
        client.get_study(study_id)


def test_an_interrupted_call_cancels_its_study_and_the_next_takes_it_up(client, server, tmp_path):
    with pytest.raises(StopStudy):
        client.study(UNEVEN, output=tmp_path / "t.csv", progress=stop_after_first_rows)
    [study] = client.list_studies()
    assert study.state == "cancelled"
    assert client.study(UNEVEN, output=tmp_path / "t.csv") == uneven_table()
    assert ("study resumed", study.id) in [(line["event"], line.get("study")) for line in server.log()]


def test_a_server_that_has_gone_does_not_hold_up_an_interruption(serve, stack):
    def stop_both(progress):
        if progress.done:
            stack.close()
            stopped.append(time.monotonic())
            raise StopStudy

    stopped = []
    with evowalk.Client(serve().address, reconnect_seconds=20) as client, pytest.raises(StopStudy):
        client.study(HALF_ENDLESS, progress=stop_both)
    assert time.monotonic() - stopped[0] < 10


def test_a_watcher_sees_each_row_once_across_a_kill(tmp_path):
    rows = []
    with Server(tmp_path / "data", "--cores", "1") as server:
        client = server.client()
        for news in client.watch_study(client.submit_study(UNEVEN)):
            if news.rows and not rows:
                server.kill()
                server.start()
            rows += news.rows
        [resumed] = [line for line in server.log() if line["event"] == "study resumed"]
    assert 0 < resumed["done"] < len(rows)
    assert StudyTable(sorted(rows, key=lambda row: row["row"]), ["task.steps"]) == uneven_table()


def test_a_study_waits_at_the_quota_and_goes_on_when_there_is_room(connect):
    client = connect(cores=1, quota_mb=1.5)
    filler = client.submit("walker", "ga", max_generations=10**9, record_population=True)
    wait_until(lambda: client.get(filler).waiting_for)
    search = {"task": {"steps": 10}, "algorithm": "random", "max_evaluations": 1}
    study_id = client.submit_study(search=search, replicates=800)
    assert "quota" in wait_until(lambda: client.get_study(study_id).waiting_for)
    client.delete(filler)
    assert client.study_table(study_id)["row"].tolist() == list(range(800))


@pytest.mark.parametrize(
    ("search", "axis", "code"),
    [
        (
            {"task": {"gym": {}}},
            {"path": "task.env_id", "values": ["CartPole-v1", "odd_envs:Endless-v0"]},
            Code.PERMISSION_DENIED,
        ),
        (
            {},
            {"path": "task", "values": ["walker", {"kind": "gym", "env_id": "odd_envs:Endless-v0"}]},
            Code.PERMISSION_DENIED,
        ),
        ({"task": {"oscillator": {}}}, {"path": "task.target", "values": ["FILE"]}, Code.INVALID_ARGUMENT),
        (
            {},
            {"path": "task", "values": [{"kind": "objective", "lower": [0], "upper": [1]}]},
            Code.INVALID_ARGUMENT,
        ),
        ({}, {"path": "algorithm", "values": ["ga", "rtrl"]}, Code.INVALID_ARGUMENT),
    ],
)
def test_every_cell_is_checked_before_anything_is_stored(stub, client, search, axis, code, tmp_path):
    (tmp_path / "target.csv").write_text("0\n1\n")
    axis = json.loads(json.dumps(axis).replace("FILE", str(tmp_path / "target.csv")))
    with pytest.raises(grpc.RpcError) as refused:
        create(stub, {"search": search, "grid": [axis]})
    assert refused.value.code() == code
    assert not list(client.list_studies())


def test_a_refusal_is_the_local_error(client):
    with pytest.raises(InputError, match="cell algorithm = 'rtrl'"):
        client.study(grid={"algorithm": ["ga", "rtrl"]})


NAMES = st.sampled_from(
    ["task", "algorithm", "kind", "target", "values", "elites", "seed", "initial_genomes", ""]
)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers(0, 3)
    | st.sampled_from(["ga", "oscillator", "sine", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)
PLAIN = [{"path": "algorithm.elites", "values": [1, 2]}]
AXES = st.fixed_dictionaries(
    {"path": st.lists(NAMES, min_size=1, max_size=3).map(".".join), "values": st.lists(VALUES, max_size=2)}
)


@settings(max_examples=200)
@example(PLAIN, "walker")
@given(st.lists(AXES, max_size=2), st.sampled_from(["walker", "oscillator"]))
def test_any_grid_is_run_or_clearly_refused(stub, grid, task):
    search = {"task": {task: {}}, "algorithm": {"ga": {"population_size": 4}}, "max_generations": 0}
    try:
        study = create(stub, {"search": search, "grid": grid})
    except grpc.RpcError as refusal:
        outcome = refusal.code()
    else:
        last = list(stub.WatchStudy(pb.WatchStudyRequest(study_id=study.id)))[-1]
        outcome = last.study.done == study.total
    assert outcome is True or grid != PLAIN
    assert outcome in (True, Code.INVALID_ARGUMENT, Code.PERMISSION_DENIED)
