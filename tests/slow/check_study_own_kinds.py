import importlib
import re
import subprocess
import sys

import pytest
from own_kinds import SOURCE, as_notebook, from_a_worker_process

import evowalk
from evowalk.core.errors import InputError

EDITED = SOURCE.replace("CENTRE = 0.25", "CENTRE = -0.125")


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Imports source as a module in the given folder, and returns its names and its file."""

    def load(source, folder):
        file = tmp_path / folder / "my_kinds.py"
        file.parent.mkdir()
        file.write_text(source)
        monkeypatch.syspath_prepend(file.parent)
        return vars(importlib.import_module("my_kinds")), file

    yield load
    sys.modules.pop("my_kinds", None)


def test_a_notebook_s_classes_give_the_rows_of_lone_searches_with_their_measures(caplog):
    table = from_a_worker_process(as_notebook()["STUDY"])
    assert not caplog.messages
    for position, row in enumerate(table.rows):
        alone = evowalk.search(table.search_spec(position))
        assert (row["best_fitness"], row["seed"]) == (alone.best_fitness, alone.seed)
        assert (row["first"], row["measure_seed"]) == tuple(map(alone.measures.get, ["first", "seed"]))
    assert [table.rows[0]["first"], table.rows[0]["measure_seed"]] == table.genome(0).tolist()
    assert (table["best_fitness"][2:] < 0.628 - 0.25).all()


def test_a_script_s_classes_need_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        f"{SOURCE}\nfrom own_kinds import from_a_worker_process\n"
        "print(from_a_worker_process(STUDY) == evowalk.study(STUDY, workers=1))"
    )
    start = f"import runpy, sys; sys.path += {sys.path}; runpy.run_path('script.py', run_name='__main__')"
    ran = subprocess.run([sys.executable, "-c", start], cwd=tmp_path, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("True\n", "")


@pytest.mark.parametrize(("folder", "is_copied"), [("mine", True), ("site-packages", False)])
def test_a_module_that_is_edited_meanwhile_changes_no_row(module, folder, is_copied, caplog):
    names, file = module(SOURCE, folder)
    file.write_text(EDITED)
    study = names["STUDY"] | {"grid": {"task": [names["BowlSpec"]()]}}
    assert from_a_worker_process(study) == evowalk.study(study, workers=1)
    assert ("a worker has another version of my_kinds:BowlSpec" in caplog.text) != is_copied


def test_a_module_that_cannot_be_copied_is_imported(module, caplog):
    locking = SOURCE.replace("    return CENTRE", "    with LOCK:\n        return CENTRE")
    names, _ = module("import threading; LOCK = threading.Lock()" + locking, "mine")
    study = names["STUDY"] | {"grid": {"task": [names["BowlSpec"]()]}}
    assert from_a_worker_process(study) == evowalk.study(study, workers=1)
    assert not caplog.messages


def test_rows_of_other_code_are_refused_with_a_remedy_that_works(tmp_path):
    def grow(source, replicates):
        search = {"task": as_notebook(source)["BowlSpec"](), "algorithm": "ga", "max_generations": 1}
        return evowalk.study(
            search=search, replicates=replicates, seed=0, workers=1, output=tmp_path / "t.csv"
        )

    first = grow(SOURCE, 1)
    assert grow("# A comment changes nothing." + SOURCE, 2).rows[0] == first.rows[0]
    with pytest.raises(InputError, match="task: differs from the rows") as refused:
        grow(EDITED, 3)
    (remedy,) = re.findall("code_version = '.*?'", str(refused.value))
    assert grow(EDITED.replace("    depth: f", f"    {remedy}\n    depth: f"), 3).rows[0] == first.rows[0]


@pytest.mark.parametrize("fault", ["KeyError(3)", "SystemExit(3)"])
def test_an_error_in_the_user_s_code_gives_the_same_row_wherever_it_runs(fault):
    names = as_notebook(SOURCE.replace("return CENTRE", f"raise {fault}"))
    study = {"search": {"task": names["BowlSpec"]()}, "replicates": 2, "seed": 0}
    table = evowalk.study(study, workers=1)
    assert table == from_a_worker_process(study)
    assert table.rows[0]["error"] == f"{fault} in centre, line 12"
