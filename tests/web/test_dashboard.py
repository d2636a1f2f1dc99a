"""The dashboard's guard, form and pages, without a browser. `check_browser.py` has the rest."""

import html
import io
import itertools
import logging
import mimetypes
import re
import shlex
import tomllib

import numpy as np
import pytest
from chasers import Hopper
from hypothesis import given, settings
from hypothesis import strategies as st
from servers import wait_until

import evowalk
from evowalk.cli.spec_options import build_spec, read_words
from evowalk.core import registry
from evowalk.core.toml_values import format_value, parse_value
from evowalk.optimizers.loop import Loop
from evowalk.server.app import serving
from evowalk.server.settings import ServerSettings
from evowalk.web.access import AccessControl, persistent_secret
from evowalk.web.app import dashboard
from evowalk.web.changes import chosen_changes
from evowalk.web.charts import chart
from evowalk.web.form_fields import form_values, parse_labels
from evowalk.web.leg import leg_columns
from evowalk.web.snippets import snippets
from evowalk.web.wording import DEFAULTS, KINDS, TARGETS

TOKEN, SECRET = "t" * 32, "s" * 32
TOLD = {"kind": "objective", "lower": [-1.0], "upper": [1.0]}
SPECS = [
    {"task": {"lesions": [2], "trials": [{}, {"noise": 0.1}], "rules": "one_way"}, "seed": 0},
    {
        "stages": [{"steps": 200, "until_generation": 3}],
        "record_lineage": True,
        "initial_genomes": [[0] * 15],
    },
    {"task": {"kind": "oscillator", "target": {"kind": "sine", "period": 8}}, "algorithm": "cea"},
    {"task": {"kind": "oscillator", "target": {"kind": "cycle", "values": [0, 1, 3, 1, 0], "period": 12}}},
    {"task": {"kind": "oscillator", "target": [[np.sin(t / 2), np.cos(t / 2)] for t in range(60)]}},
    {"task": {"kind": "gym", "env_id": "Pendulum-v1", "env_kwargs": {"g": 2.0, "it's": "a b"}}},
    {
        "task": TOLD | {"upper": [np.inf], "start": [0.0], "sigma": 1.0, "minimize": True},
        "target_fitness": -1e-9,
    },
]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    chosen = ServerSettings(port=0, data=tmp_path_factory.mktemp("data"))
    with serving(chosen) as listening, evowalk.Client(listening.address) as connected:
        yield connected


@pytest.fixture(scope="module")
def access():
    return AccessControl(TOKEN, SECRET, ["lab.example"])


@pytest.fixture(scope="module")
def app(client, access):
    return dashboard(client, access)


@pytest.fixture
def visitor(app, access):
    """Someone who has shown the token."""
    signed_in = app.test_client()
    signed_in.environ_base["HTTP_EVOWALK_KEY"] = access.key
    return signed_in


def ended(client, job_id):
    wait_until(lambda: client.get_job(job_id).ended, 120)
    return job_id


def text_of(response):
    return html.unescape(response.text)


def every_route(app):
    for rule in app.url_map.iter_rules():
        path = re.sub(r"<any\((\w+)[^>]*>", r"\1", rule.rule)
        if rule.endpoint != "static":
            yield from ((method, re.sub("<[^>]*>", "1", path)) for method in rule.methods)
    yield "GET", "/nowhere"


@pytest.mark.parametrize("query", ["", "?token=", "?token=wrong", "?token=é"])
def test_nothing_is_served_without_the_token(app, access, client, query):
    stranger = app.test_client()
    for method, path in every_route(app):
        assert stranger.open(path + query, method=method, headers={"Evowalk-Key": "é"}).status_code == 401, (
            path
        )
        shown = stranger.open(path + query, method=method, headers={"Accept": "text/html"})
        assert shown.status_code == 401 or "<title>Opening" in shown.text or method == "HEAD"
        assert not re.search(f"{access.key}|{SECRET}", shown.text + str(shown.headers))
    assert not client.page_of_jobs(text="target_fitness=0.6").total


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example"])
def test_another_name_is_refused_everywhere(app, visitor, host):
    for method, path in every_route(app):
        assert visitor.open(f"{path}?token={TOKEN}", method=method, headers={"Host": host}).status_code == 403


@pytest.mark.parametrize("host", ["127.0.0.1:8750", "[::1]:8750", "LOCALHOST:1", "lab.example"])
def test_it_answers_to_its_own_names_and_sets_no_cookie(app, access, host):
    response = app.test_client().get(f"/?token={TOKEN}", headers={"Host": host})
    assert access.key in response.text
    assert TOKEN not in response.text
    assert "Set-Cookie" not in response.headers


def test_the_token_of_a_command_line_works_once(app, access):
    address = f"/?token={access.single_use_token()}"
    assert [app.test_client().get(address).status_code for _ in range(2)] == [200, 401]


def test_a_key_lasts_one_start_and_the_secret_while_it_is_private(access, tmp_path):
    assert AccessControl(TOKEN, SECRET).key != access.key
    first = persistent_secret(file := tmp_path / "new" / "secret", "here:1")
    assert persistent_secret(file, "here:1") == first != persistent_secret(file, "here:2")
    file.chmod(0o644)
    assert persistent_secret(file, "here:1") != first
    assert persistent_secret(file / "nowhere", "") != persistent_secret(file / "nowhere", "")


def test_scripts_are_sent_as_scripts_whatever_the_system_calls_them(client, access):
    mimetypes.add_type("text/plain", ".js")
    with dashboard(client, access).test_client().get("/static/main.js") as response:
        assert response.mimetype == "text/javascript"


def test_the_form_has_every_field_of_every_kind_with_its_help(visitor):
    for role in registry.ROLES:
        for kind, spec in registry.classes(role, ours=True).items():
            page = text_of(visitor.get(f"/new?{role}={kind}", headers={"Evowalk-Quick": "yes"}))
            for name, field in spec.model_fields.items():
                if name not in ("kind", *spec.hidden_fields) and not field.exclude:
                    assert f'name="{role}.{name}"' in page
                    assert field.description in page
            assert kind in KINDS
    default, *_ = (
        evowalk.OscillatorSpec(target=parse_value(each)) for each in [DEFAULTS["task.target"], *TARGETS]
    )
    assert default == evowalk.OscillatorSpec()


def test_the_form_reads_no_file_and_imports_nothing(visitor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "wave.csv").write_text("0.123\n0.9\n")
    (tmp_path / "planted.py").write_text("open('imported', 'w').close()")
    page = visitor.get("/new?task=oscillator&task.target=wave.csv").text
    assert 'aria-invalid="true"' in page
    assert "0.123" not in page
    assert visitor.post("/new", data={"task": "planted:Task"}).status_code == 400
    assert "--allow-env" in visitor.get("/new?task=gym&task.env_id=planted:Env-v0").text
    for grid in ('task = ["planted:Task"]', 'task.target = ["wave.csv"]'):
        refused = visitor.post("/new", data={"task": "oscillator", "grid": grid})
        assert refused.status_code == 400
    assert not (tmp_path / "imported").exists()


@pytest.mark.parametrize("fields", SPECS)
def test_the_three_spellings_are_the_same_search(fields, monkeypatch):
    spec = evowalk.SearchSpec.parse(fields)
    command, python, toml = snippets(spec).values()
    assert evowalk.SearchSpec.parse(tomllib.loads(toml)) == spec

    words = shlex.split(command.replace("\\\n", ""))[2:]
    sets = [place + 1 for place, word in enumerate(words) if word == "--set"]
    _, options = read_words([word for place, word in enumerate(words) if not {place, place + 1} & {*sets}])
    assert build_spec(None, options, [words[place] for place in sets]) == spec

    names = {"parse": evowalk.SearchSpec}
    exec(re.sub(r"\w+ = evowalk\S+\(\n", "spec = parse(\n", python), names)
    assert names["spec"] == spec


def test_running_again_unchanged_is_the_same_search(visitor, client):
    first = client.submit(evowalk.SearchSpec.parse(SPECS[-1]), labels={"a": "b, c=d", "d": ""})
    page = visitor.get(f"/jobs/{first}/again").text
    typed = re.findall(r'name="([^"]*)"[^>]* value="([^"]*)"', page)
    chosen = re.findall(r'<option id="([^"=]*)=([^"]*)"[^>]* selected', page)
    data = {name: html.unescape(value) for name, value in typed + chosen} | {"task": "objective", "once": "1"}
    (second,) = {visitor.post("/new", data=data).location.rpartition("/")[2] for _ in range(2)}
    assert second != first
    assert client.get(second).spec == client.get(first).spec
    assert client.get(second).labels == client.get(first).labels


@pytest.mark.parametrize(
    "grid",
    [
        {},
        {"task.lesions": [[], [2]], "max_generations": [0, 1]},
        {"algorithm": ["random", {"kind": "ga", "elites": 2}], "algorithm.population_size": [4, 6]},
    ],
)
def test_a_study_is_the_same_in_its_spellings_and_in_the_form(visitor, grid):
    spec = evowalk.StudySpec.parse({"search": {"max_generations": 0}, "grid": grid, "seed": 3})
    _, python, toml = snippets(spec).values()
    assert evowalk.StudySpec.parse(tomllib.loads(toml)) == spec
    names = {"parse": evowalk.StudySpec}
    exec(python.replace("evowalk.study", "parse"), names)
    assert names["table"] == spec

    assert toml in html.unescape(visitor.get("/new", query_string=form_values(spec, {})).text)


def test_a_grid_that_is_no_toml_is_explained(visitor):
    assert "words in quotes" in visitor.get("/new", query_string={"grid": "algorithm = [ga, de]"}).text


@given(st.dictionaries(st.text('ab,"\\', min_size=1), st.text('ab ,="\\').map(str.strip), max_size=3))
def test_labels_are_read_as_they_were_written(labels):
    assert parse_labels(form_values(evowalk.SearchSpec(), labels).get("labels", "")) == labels


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("task.max_sensor_weight=8", "This has no effect"),
        ("task.dt=5", 'id="to-task.dt"'),
        ("algorithm=rtrl", "gradient"),
        ("task=gym&task.env_id=Cartpole-v1", "choose from SingleLegWalker-v0"),
        ("labels=a", "Give key=value pairs"),
        ("name=0123456789abcdef", "pass for an id"),
        ("task=oscillator&refusal:task.target=Row 3 is bad", "Row 3 is bad"),
    ],
)
def test_what_start_refuses_is_shown_before(visitor, client, query, expected):
    before, page = client.page_of_jobs().total, visitor.get(f"/new?{query}")
    assert expected in page.text
    assert "data-focuses" in page.text
    assert visitor.post("/new", data=page.request.args).status_code == 400
    assert client.page_of_jobs().total == before


def test_the_form_shows_the_budget_and_the_notices_of_both_ends(visitor, client, caplog):
    caplog.set_level("INFO", "evowalk")  # As the command does.
    told = client.submit(TOLD, "ga")
    client.tell(told, (batch := client.ask(told)).number, [0] * len(batch.genomes))
    client.cancel(told)
    page = visitor.get("/new?task=objective&task.lower=-1&task.upper=1&algorithm=ga").text
    assert f'placeholder="{client.get(told).summary.evaluation_budget}"' in page
    assert "Without a seed" in page
    fixed = "/new?task=objective&task.lower=0,0&task.upper=0,1&task.start=0.5,0.5"
    assert "Equal bounds fix genes [0]" in visitor.get(fixed).text
    wave = ",".join(str(np.sin(t / 3).round(3)) for t in range(90))
    assert "cycles of 18.8" in visitor.get(f"/new?task=oscillator&task.target={wave}").text
    assert 'aria-invalid="true"' not in visitor.get("/new?task=objective").text


def test_a_file_is_read_with_the_options_beside_it(visitor):
    table = "hip,knee\n" + "".join(f"{np.sin(t / 2)},{np.cos(t / 2)}\n" for t in range(60))
    data = {
        "task": "oscillator",
        "options:task.target": 'columns = ["knee"]',
        "file": (io.BytesIO(table.encode()), "a.csv"),
    }
    joints = parse_value(visitor.post("/parts/read/task.target", data=data).json["value"])["joints"]
    assert [joint["name"] for joint in joints] == ["knee"]


def test_a_comparison_has_every_difference_and_no_other(visitor, client):
    trials = [{"start_angle": number / 100} for number in range(8)]
    ids = [client.submit({"trials": [*trials, {"steps": n}]}, max_generations=0, seed=1) for n in (10, 20)]
    page = visitor.get("/compare", query_string={"id": ids}).text
    assert re.findall('"row">(.*?)<', page) == ["State", "Best", "task.trials.8.steps"]
    assert re.findall("<td><div>(.*?)<", page) == ["10", "20"]


def test_a_download_is_of_the_generation_on_show_and_is_offered_only_if_it_works(visitor, client, tmp_path):
    search_id = ended(client, client.submit({"max_force": 0.1}, "ga", max_generations=9, seed=0))
    page = text_of(visitor.get(f"/searches/{search_id}?generation=2"))
    with visitor.get(re.search('href="([^"]*download.json[^"]*)', page)[1]) as response:
        (file := tmp_path / "early.json").write_bytes(response.data)
    early, whole = evowalk.Result.load(file), client.result(search_id)
    assert early.history == whole.history[:3]
    assert evowalk.replay(early).fitness == pytest.approx(whole.history[2].best_fitness)
    assert "best.ns?generation=2" in visitor.get(re.search('data-part="([^"]*)', page)[1]).text
    sensing = ended(client, client.submit({"angle_sensor": True}, "ga", max_generations=0))
    assert "best.ns" not in visitor.get(f"/searches/{sensing}/parts/best").text


def test_stages_are_marked_where_they_start_and_a_zoom_has_every_generation(visitor, client):
    stages = [{"steps": 2, "until_generation": 2}, {"steps": 3, "until_generation": 600}]
    small = {"kind": "ga", "population_size": 2}
    search_id = ended(client, client.submit({"steps": 4}, small, stages=stages, max_generations=1000))
    marks = re.findall(r'x="([\d.]+)%"[^>]*>stage (\d)', visitor.get(f"/searches/{search_id}").text)
    assert marks == [("0.3", "2"), ("60.1", "3")]
    for query, expected in {
        "generations=700,703": '"700 701 702 703"',
        "axes=log-xy": '"0 1 2 3 4 5 ',
    }.items():
        assert f"data-xs={expected}" in visitor.get(f"/searches/{search_id}?{query}").text


def test_every_state_has_a_page_and_odd_addresses_break_nothing(visitor, client):
    search_id = client.submit(TOLD, {"kind": "ga", "population_size": 4}, max_generations=2)
    odd = (
        "?generation=99999999999999999999999&page=-1&trial=x&generations=0,inf&steps=9,1&axes=log-xy&id="
        + search_id
    )

    def look(expected):
        assert expected in visitor.get(f"/searches/{search_id}").text
        for path in ("", "/parts/best", "/analysis", "/parts/analysis", "/best.csv", "/download.json"):
            with visitor.get(f"/searches/{search_id}{path}{odd}") as response:
                assert response.status_code in (200, 400), path
        assert visitor.get("/" + odd).status_code == visitor.get("/compare" + odd).status_code == 200

    look("Waiting for the first generation")
    client.cancel(search_id)
    look("It stopped before its first generation")
    client.resume(search_id)
    for fitness, expected in ((np.nan, "No genome has had"), (1e308, "1e+308"), (-1e308, "finished")):
        client.tell(search_id, (batch := client.ask(search_id)).number, [fitness] * len(batch.genomes))
        wait_until(lambda: client.get(search_id).done > batch.number)
        look(expected)


_TEXT = st.text(" \"'\\,.=#[]{}\n\t\x00\x7f1eé😀") | st.sampled_from(["true", "inf", "1979-05-27", "sine"])
_DATA = st.recursive(
    st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False) | _TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(_TEXT, inner),
    max_leaves=5,
)


@settings(max_examples=60)
@given(_DATA)
def test_a_value_is_read_as_it_was_typed(value):
    assert parse_value(format_value(value)) == value


@given(st.lists(st.floats(), max_size=6), st.booleans(), st.sampled_from([False, True, None]))
def test_a_chart_holds_any_numbers_within_its_frame(values, log_x, log_y):
    drawn = chart("", "", {"line": (range(len(values)), values)}, log_x=log_x, log_y=log_y)
    places = [float(each) for each in re.findall(r"[^ML h]+", drawn.lines["line"].path.replace("h0", ""))]
    assert all(0 <= place <= 100 for place in places)
    assert len(places) == 2 * sum(abs(each) < 1e300 and not (drawn.y.is_log and each < 0) for each in values)
    assert all(0 <= place <= 100 for axis in (drawn.x, drawn.y) for place, _ in axis.ticks(4))


def test_a_body_on_the_walkers_parts_has_the_walkers_own_columns():
    genome = evowalk.search({"kind": "walker", "leg_length": 10}, seed=0, target_fitness=0.2).best_genome
    walk = evowalk.replay(genome, task={"kind": "walker", "leg_length": 10, "steps": 600}).table()
    columns, legs = leg_columns(Hopper().replay(genome, 0), np.arange(601))
    assert (legs, walk["foot_down"].min(), walk["foot_down"].max()) == (1, 0, 1)
    for name in ("x", "foot_x", "hip_height", "foot_down", "fallen", "velocity"):
        np.testing.assert_allclose(columns[name], walk[name], atol=1e-6, err_msg=name)


def test_a_change_holds_in_every_trial_and_a_faulty_one_is_left_out(visitor, client):
    trials = [{"max_force": 0.04}, {"max_force": 0.06, "rules": "one_way"}]
    result = client.result(search_id := client.submit({"trials": trials}, seed=0, target_fitness=0.3))
    query = "try.max_force=0.05&try.lesions=9&try.leg_length=15&try.neurons=4"
    assert "numbered from 1 to 3" in visitor.get(f"/searches/{search_id}?{query}").text.lower()
    outcome = text_of(visitor.get(f"/searches/{search_id}/parts/best?{query}")).partition('id="outcome"')[2]
    changed = evowalk.evaluate([result.best_genome], {"trials": [{}, {"rules": "one_way"}]}).item()
    assert re.findall("<dd>(.*?)</dd>", outcome)[:2] == [f"{result.best_fitness:.5g}", f"{changed:.5g}"]
    assert re.findall(r"Undo (\w+)", outcome) == ["max_force"]
    assert "max_force: every trial now has this value" in outcome


def test_a_link_cannot_give_an_environment_another_name_or_any_text(app):
    task = evowalk.SearchSpec.parse({"task": {"kind": "gym", "env_id": "Pendulum-v1"}}).task
    with app.test_request_context("/?try.env_id=a:X-v0&try.wrappers=a:b&try.env_kwargs={g = 'a/file'}"):
        values, faults = chosen_changes(task)
    assert (values, list(faults)) == ({}, ["try.env_kwargs"])
    with app.test_request_context("/?try.env_kwargs={g = 2.0}"):
        assert chosen_changes(task) == ({"env_kwargs": {"g": 2.0}}, {})


def test_a_job_keeps_the_notices_of_its_start_and_of_its_run(visitor, client, monkeypatch, caplog):
    told = client.submit(TOLD | {"lower": [0.0, 1.0], "upper": [1.0, 1.0], "start": [0.5, 0.5], "sigma": 1.0})
    (notice,) = client.get(told).notices
    assert "Equal bounds" in notice
    assert notice in text_of(visitor.get(f"/searches/{told}"))

    plain, steps = Loop.step, itertools.count()

    def step(*arguments):
        logging.getLogger("evowalk").warning("<b>Step %d</b>", next(steps) // 2)
        return plain(*arguments)

    monkeypatch.setattr(Loop, "step", step)
    search_id = ended(client, client.submit(algorithm="ga", max_generations=50))
    assert client.get(search_id).notices == tuple(f"<b>Step {number}</b>" for number in range(20))
    assert "&lt;b&gt;Step 19" in visitor.get(f"/searches/{search_id}").text
    assert "Step 19" in caplog.text
