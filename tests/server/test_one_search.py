"""One search is the same search, however it is written. An omitted field always has today's default."""

import html
import json
import random
import shlex
import tomllib
from contextlib import suppress
from operator import attrgetter
from typing import Literal, get_args, get_origin

import pytest
import tomli_w
from google.protobuf import json_format

import evowalk
from evowalk import InputError, SearchSpec, StudySpec
from evowalk.analysis.rerun import Finished
from evowalk.cli.spec_options import build_spec, option_help, read_words
from evowalk.client.messages import spec_from, spec_message
from evowalk.client.spec_messages import json_message
from evowalk.client.study_messages import study_fields, study_spec_from, study_spec_message
from evowalk.core.registry import ROLES, classes
from evowalk.core.toml_values import format_value
from evowalk.server.admission import Admission
from evowalk.server.app import serving
from evowalk.server.settings import ServerSettings
from evowalk.v1 import optimizer_service_pb2, specs_pb2, study_service_pb2
from evowalk.web.access import AccessControl
from evowalk.web.app import dashboard
from evowalk.web.form_fields import form_values
from evowalk.web.snippets import snippets

KINDS = {role: classes(role, ours=True) for role in ROLES}
TABLES = {
    "objective": {"lower": [[-1.0, -2.0]], "upper": [[1.0, 3.0]]},
    "walker": {"lesions": [None, [], [2]], "trials": [None, [{}, {"noise": 0.1}]]},
    "gym": {"env_kwargs": [None, {"sutton_barto_reward": False}]},
    "oscillator": {
        "target": [
            None,
            {"kind": "sine", "period": 12},
            {"kind": "square", "period": 40},
            {"kind": "cycle", "values": [0, 1, 3, 1, 0], "period": 12},
        ],
        "trials": [None, None, [{}, {"target": {"kind": "sine", "period": 30}}]],
    },
}
# Every field that these had in 0.1.0, as a client in another language may well set them.
GYM = {"env_id": "CartPole-v1", "policy": "POLICY_MLP", "neurons": 8, "weight_scale": 8, "episodes": 1}
GYM |= {"max_time_constant": 10, "timeout_seconds": 30}
OSCILLATOR = {"initial_output": 0.5, "neurons": 6, "max_weight": 16, "teacher_forcing": True}
OSCILLATOR |= {"gradient_method": "GRADIENT_METHOD_BPTT"}
OSCILLATOR["target"] = {"kind": "KIND_SINE", "values": [0, 0, 0, 1, 1, 1], "period": 50}
OSCILLATOR["target"] |= {"low": 0, "high": 1, "phase": 0, "duty": 0.5}
SLOW_SINE = {"kind": "oscillator", "target": {"kind": "sine", "period": 50}}


def drawn_part(rng, role, kind):
    """Some of a kind's fields. Many are given at their defaults."""
    part = {"kind": kind} | {name: rng.choice(options) for name, options in TABLES.get(kind, {}).items()}
    for name, field in KINDS[role][kind].model_fields.items():
        if name == "kind" or field.exclude or rng.random() > 0.3:
            continue
        if get_origin(field.annotation) is Literal:
            part[name] = rng.choice(get_args(field.annotation))
        elif field.annotation is bool:
            part[name] = rng.random() < 0.5
        elif field.annotation in (int, float):
            part[name] = field.default * rng.choice([1, 2])
        elif field.annotation in (int | None, float | None):
            part[name] = rng.choice([16, 0.5])
    return {name: value for name, value in part.items() if value is not None}


def drawn_search(seed):
    """Each task meets each algorithm as the seed counts up."""
    rng, tasks, algorithms = random.Random(seed), list(KINDS["task"]), list(KINDS["algorithm"])
    kinds = {"task": tasks[seed % len(tasks)], "algorithm": algorithms[seed // len(tasks) % len(algorithms)]}
    for _ in range(200):
        fields = {role: drawn_part(rng, role, kind) for role, kind in kinds.items()}
        fields |= rng.choice([{}, {"max_generations": 0}, {"record_lineage": True, "target_fitness": 0.5}])
        with suppress(InputError):
            return fields, SearchSpec.parse(fields)
    raise AssertionError(f"no valid search of {kinds}")


each_search = pytest.mark.parametrize("seed", range(2 * len(KINDS["task"]) * len(KINDS["algorithm"])))


def meaning(spec):
    variants = [variant.model_dump() for variant in spec.task.variants()]
    # The wire cannot tell an empty list from none, and a grid writes an inner table without its defaults.
    given = {".".join(path.split(".")[:2]) for path in spec.given()}
    return spec.model_dump(), variants, {path for path in given if attrgetter(path)(spec) != ()}


def dotted(fields):
    own = {name: value for name, value in fields.items() if name not in ROLES}
    return own | {f"{role}.{name}": value for role in ROLES for name, value in fields[role].items()}


def from_command(words):
    settings = [words[at + 1] for at, word in enumerate(words) if word == "--set"]
    rest = [word for at, word in enumerate(words) if "--set" not in words[max(at - 1, 0) : at + 1]]
    return build_spec(*read_words(rest), settings)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    settings = ServerSettings(port=0, data=tmp_path_factory.mktemp("data"))
    with serving(settings) as server, evowalk.Client(server.address) as client:
        yield client


@pytest.fixture(scope="module")
def visitor(client):
    visitor = dashboard(client, access := AccessControl("t" * 32, "s" * 32, [])).test_client()
    visitor.environ_base["HTTP_EVOWALK_KEY"] = access.key
    return visitor


@each_search
def test_python_toml_options_storage_and_the_wire_agree(seed, tmp_path):
    fields, spec = drawn_search(seed)
    (file := tmp_path / "search.toml").write_text(tomli_w.dumps(fields))
    objects = {role: KINDS[role][fields[role]["kind"]](**fields[role]) for role in ROLES}
    command, _, toml = snippets(spec).values()
    ways = {
        "objects": SearchSpec(**fields | objects),
        "file": build_spec(file, {}, None),
        "options": from_command(
            [f"--{path}={format_value(value)}" for path, value in dotted(fields).items()]
        ),
        "stored": SearchSpec.from_stored(json.loads(json.dumps(spec.to_stored()))),
        "at the server": Admission(ServerSettings()).spec(spec_message(spec)),
        "from the server": spec_from(spec_message(spec)),
        "shown as TOML": SearchSpec.parse(tomllib.loads(toml)),
        "shown as a command": from_command(shlex.split(command.replace("\\\n", ""))[2:]),
    }
    for way, again in ways.items():
        assert meaning(again) == meaning(spec), way


@each_search
def test_each_way_of_writing_a_grid_agrees(seed):
    fields, spec = drawn_search(seed)
    kinds = {role: fields[role]["kind"] for role in ROLES}
    paths = {path: [value] for path, value in dotted(fields).items()}
    rest = {name: value for name, value in fields.items() if name not in ROLES}
    inner = {path: values for path, values in paths.items() if not path.endswith(".kind")}
    ways = {
        "no grid": {"search": fields},
        "whole tables": {"search": rest, "grid": {role: [fields[role]] for role in ROLES}},
        "objects": {"search": rest, "grid": {role: [getattr(spec, role)] for role in ROLES}},
        "dotted paths": {"grid": paths},
        "names and paths": {"grid": {role: [kind] for role, kind in kinds.items()} | inner},
        "its own names": {"search": fields, "grid": {role: [kind] for role, kind in kinds.items()}},
        "its own kinds": {"search": fields, "grid": {f"{role}.kind": [kinds[role]] for role in ROLES}},
    }
    for way, given in ways.items():
        study = StudySpec.parse(given)
        for again in (
            study,
            StudySpec.from_stored(json.loads(study.to_json())),
            StudySpec.parse(study_fields(study_spec_message(study)), folder=None),
            study_spec_from(study_spec_message(study)),
        ):
            (cell,) = again.cells
            assert cell.labels == study.cells[0].labels, way
            assert meaning(cell.search) == meaning(spec), way
        assert meaning(SearchSpec.from_stored(json.loads(cell.text))) == meaning(spec), way


@each_search
def test_the_form_agrees(seed, visitor):
    _, spec = drawn_search(seed)
    page = visitor.get("/new", query_string=form_values(spec, {})).text
    assert snippets(spec)["TOML"] in html.unescape(page)


def test_a_given_default_is_carried_to_another_kind_which_may_lack_it():
    search = {"task": {"kind": "walker", "neurons": 3, "rules": "classic"}}
    cells = StudySpec(search=search, grid={"task.kind": ["walker", "oscillator", "gym"]}).cells
    assert [cell.search.task.neurons for cell in cells] == [3, 3, 3]
    with pytest.raises(InputError, match="rules: no such field"):
        StudySpec(search={"task": {"rules": "one_way"}}, grid={"task.kind": ["gym"]})


def test_a_cell_is_labelled_as_it_was_written():
    cells = StudySpec(grid={"task": ["gym", {"kind": "gym", "normalize": True}, "oscillator"]}).cells
    assert [cell.labels["task"] for cell in cells] == ["gym", "gym(normalize=True)", "oscillator"]


def test_a_stored_value_outlasts_a_change_of_its_default():
    stored = SearchSpec(algorithm="ga").to_stored()
    stored["algorithm"]["elites"] = 3
    spec = SearchSpec.from_stored(stored)
    assert spec.algorithm.replace(population_size=10).elites == 3
    assert spec.given() == ["algorithm.elites", "algorithm.kind", "task.kind"]
    with pytest.raises(InputError, match="newer evowalk"):
        SearchSpec.from_stored(stored | {"spec_version": 99})
    with pytest.raises(InputError, match="no such field"):
        SearchSpec.from_stored(stored | {"speed": 1})


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        ({"gym": GYM}, "gym"),
        ({"gym": {}}, "gym"),
        ({"oscillator": OSCILLATOR}, SLOW_SINE),
        ({"oscillator": {"target": {"kind": "KIND_SINE", "period": 50}}}, SLOW_SINE),
    ],
)
def test_a_raw_request_has_todays_defaults(client, sent, meant):
    search = json_format.ParseDict({"task": sent, "maxGenerations": 0}, specs_pb2.SearchSpec())
    task = SearchSpec(task=meant).task
    created = client._stub.CreateSearch(optimizer_service_pb2.CreateSearchRequest(spec=search))
    assert client.get(created.search.id).spec.task == task

    axis = {"path": "task", "values": [json_message(task.kind), json_message("gym")][: 2 - ("gym" in sent)]}
    request = study_service_pb2.CreateStudyRequest(spec={"search": search, "grid": [axis]})
    study_id = client._studies.CreateStudy(request).study.id
    cells = client.study_so_far(study_id).spec.cells
    assert [cells[0].search.task, cells[-1].search.task] == [task, evowalk.GymSpec()]
    client.delete_study(study_id)
    client.delete(created.search.id)


@pytest.mark.parametrize("task", ["oscillator", {"kind": "walker", "neurons": 3}])
def test_running_again_gives_only_what_was_given(client, visitor, task, tmp_path):
    spec = SearchSpec(task=task, algorithm="ga", max_generations=1, seed=0)
    first = client.submit(spec)
    texts = form_values(client.get(first).spec, {})
    assert snippets(spec)["TOML"] in html.unescape(visitor.get(f"/jobs/{first}/again").text)
    assert set(texts) - set(ROLES) == set(spec.given()) - {"task.kind", "algorithm.kind"}
    second = visitor.post("/new", data=texts).location.split("/")[-1]
    saved = evowalk.Result.load(client.result(second).save(tmp_path / "result.json"))
    table = evowalk.study(search=spec.replace(seed=None), grid={"seed": [0]}, workers=1)
    for result in (client.result(first), saved, Finished.of_row(table, 0).result()):
        assert result.spec.task.model_fields_set == spec.task.model_fields_set
        assert result.history == evowalk.search(spec).history


@pytest.mark.parametrize(
    ("kind", "name", "value"), [("oscillator", "rhythm", "on"), ("gym", "guided", False)]
)
def test_a_hidden_field_is_offered_only_to_a_search_that_has_it(visitor, kind, name, value):
    assert f"--{name}" not in str(option_help())
    with pytest.raises(InputError, match=f"give --set task.{name}="):
        from_command(["--task", kind, f"--{name}={format_value(value)}"])
    field = f'name="task.{name}"'
    assert field not in visitor.get("/new", query_string={"task": kind}).text
    spec = SearchSpec(task={"kind": kind, name: value})
    assert field in visitor.get("/new", query_string=form_values(spec, {})).text
