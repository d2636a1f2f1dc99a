"""The dashboard's guard, form and pages, without a browser. `check_browser.py` has the rest."""

import html
import re
import shlex
import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from servers import wait_until

import evowalk
from evowalk.cli.spec_options import build_spec, read_words
from evowalk.core import registry
from evowalk.core.toml_values import format_value, parse_value
from evowalk.server.app import serving
from evowalk.server.settings import ServerSettings
from evowalk.web.access import AccessControl, persistent_secret
from evowalk.web.app import dashboard
from evowalk.web.charts import chart
from evowalk.web.form_fields import form_values
from evowalk.web.snippets import snippets

TOKEN, OURS = "t" * 32, {"Origin": "http://localhost"}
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
def app(client):
    return dashboard(client, AccessControl(TOKEN, "s" * 32, ["lab.example"]))


@pytest.fixture
def visitor(app):
    """Someone who has shown the token."""
    signed_in = app.test_client()
    assert signed_in.get(f"/?token={TOKEN}").status_code == 200
    return signed_in


def every_route(app):
    for rule in app.url_map.iter_rules():
        path = re.sub(r"<any\((\w+)[^>]*>", r"\1", rule.rule).replace("<path:filename>", "live.js")
        yield from ((method, re.sub("<[^>]*>", "1", path)) for method in rule.methods)
    yield "GET", "/nowhere"


@pytest.mark.parametrize("query", ["", "?token=", "?token=wrong", "?token=é"])
def test_nothing_is_served_without_the_token(app, query):
    stranger = app.test_client()
    for method, path in every_route(app):
        response = stranger.open(path + query, method=method, headers=OURS)
        assert (response.status_code, response.headers.get("Set-Cookie")) == (401, None), path


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Origin": "http://other.example", "Connection": "Upgrade", "Upgrade": "websocket"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "localhost.other.example"},
    ],
)
def test_another_site_is_refused_everywhere(app, visitor, client, headers):
    before = client.page_of_jobs().total
    for method, path in every_route(app):
        for query in ("", f"?token={TOKEN}")[: 1 if "Sec-Fetch-Site" in headers else 2]:
            response = visitor.open(path + query, method=method, headers=headers)
            assert (response.status_code, response.headers.get("Set-Cookie")) == (403, None), path
    assert visitor.post("/first-walk").status_code == 403
    assert client.page_of_jobs().total == before


@pytest.mark.parametrize("host", ["127.0.0.1:8750", "[::1]:8750", "LOCALHOST:1", "lab.example"])
def test_it_answers_to_its_own_names(app, host):
    response = app.test_client().get(f"/?token={TOKEN}", headers={"Host": host})
    assert response.status_code == 200
    assert TOKEN not in response.text + response.headers["Set-Cookie"]
    assert re.search("HttpOnly.*SameSite=Strict", response.headers["Set-Cookie"])


def test_the_secret_lasts_while_it_is_private(tmp_path):
    first = persistent_secret(file := tmp_path / "new" / "secret")
    assert persistent_secret(file) == first
    file.chmod(0o644)
    assert persistent_secret(file) != first
    assert persistent_secret(file / "nowhere") != persistent_secret(file / "nowhere")


def test_the_form_has_every_field_of_every_kind_with_its_help(visitor):
    for role in registry.ROLES:
        for kind, spec in registry.classes(role, ours=True).items():
            page = html.unescape(visitor.get(f"/new?{role}={kind}").text)
            for name, field in spec.model_fields.items():
                if name not in ("kind", *spec.hidden_fields) and not field.exclude:
                    assert f'name="{role}.{name}"' in page
                    assert field.description in page


def test_the_form_reads_no_file_and_imports_nothing(visitor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "wave.csv").write_text("0.123\n0.9\n")
    (tmp_path / "planted.py").write_text("open('imported', 'w').close()")
    page = visitor.get("/new?task=oscillator&task.target=wave.csv").text
    assert 'aria-invalid="true"' in page
    assert "0.123" not in page
    assert visitor.post("/new", data={"task": "planted:Task"}, headers=OURS).status_code == 400
    for grid in ('task = ["planted:Task"]', 'task.target = ["wave.csv"]'):
        refused = visitor.post("/new", data={"task": "oscillator", "grid": grid}, headers=OURS)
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
    first = client.submit(evowalk.SearchSpec.parse(SPECS[-1]), labels={"a": "b, c", "d": ""})
    page = visitor.get(f"/jobs/{first}/again", follow_redirects=True)
    second = visitor.post("/new", data=page.request.args, headers=OURS).location.rpartition("/")[2]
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


def test_every_state_has_a_page_and_odd_addresses_break_nothing(visitor, client):
    search_id = client.submit(TOLD, {"kind": "ga", "population_size": 4}, max_generations=2)
    odd = "?generation=99999999999999999999999&page=-1&trial=x&id=" + search_id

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


@given(st.lists(st.floats(), max_size=6), st.booleans())
def test_a_chart_holds_any_numbers_within_its_frame(values, log):
    drawn = chart("", "", {"line": (range(len(values)), values)}, log=log)
    places = [float(each) for each in re.findall(r"[^ML h]+", drawn.lines["line"].replace("h0", ""))]
    assert all(0 <= place <= 100 for place in places)
    assert len(places) == 2 * sum(abs(value) < 1e300 for value in values)
