"""The dashboard from end to end, in a real browser. See `make test-web`."""

import json
import math
import re
import subprocess
import sys
import threading
import tomllib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import chasers
import pandas as pd
import psutil
import pytest
from dashboards import SLOW_CONNECTION, Dashboard, chromium
from own_kinds import SOURCE
from playwright.sync_api import expect
from servers import EVOWALK, Server, wait_until

import evowalk
from evowalk.searches.studies.table import StudyTable

ENDLESS = {"algorithm": {"kind": "ga", "population_size": 2000}, "max_generations": 10**9}
MARKUP = "<img src=x onerror=alert(1)>"
MORE = f"""
import gymnasium
gymnasium.register("Mine-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=20)

class BrokenSpec(BowlSpec):
    def problem(self, workers):
        problem = Bowl(self)
        problem.evaluate = lambda *_: int({MARKUP!r})
        return problem
"""

# The first use of each kernel compiles it.
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ui")
    (folder / "mine.py").write_text(SOURCE + MORE)
    with Dashboard(
        folder, "--import", "mine.py", "--import", chasers.__file__, "--allow-env", "Mine-v0"
    ) as running:
        yield running
    assert "Traceback" not in running.log()


@pytest.fixture(scope="module")
def client(ui):
    with ui.client() as connected:
        yield connected


@pytest.fixture
def tab(browser):
    """A page that must raise no error, break no rule of its policy, and ask nothing of another machine."""
    with browser.new_context() as context:
        context.set_default_timeout(120_000)
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        page.on(
            "request",
            lambda sent: re.match(r"data:|blob:|http://127\.0\.0\.1:", sent.url) or faults.append(sent),
        )
        yield page
        assert faults == []


@pytest.fixture
def page(tab, ui):
    tab.goto(ui.address)
    return tab


def finished(client, *arguments, **settings):
    search_id = client.submit(*arguments, seed=1, **settings)
    wait_until(lambda: client.get(search_id).ended, 120)
    return search_id


def press(page, name):
    page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name)).first.click()


def slow_down(page):
    page.locator("h1").wait_for()
    page.evaluate(SLOW_CONNECTION)


def paste(page, field, text):
    page.evaluate(
        """text => document.addEventListener("copy", event => {
            event.clipboardData.setData("text/plain", text);
            event.preventDefault();
        }, {once: true})""",
        text,
    )
    field.press("ControlOrMeta+c")
    field.press("ControlOrMeta+v")


def figure(page, name):
    return page.locator(f"#history dt:text-is('{name}') + dd")


def picture(page):
    return page.locator("canvas:visible").evaluate("canvas => canvas.toDataURL()")


def see_it_move(page):
    pictures = set()
    wait_until(lambda: pictures.add(picture(page)) or len(pictures) > 2, 60)


def expect_scores(page, result, **changes):
    """The page has the winner's fitness as it was evolved and under these changes, which differ."""
    tasks = result.spec.task, result.spec.task.replace(**changes)
    scores = [f"{evowalk.evaluate([result.best_genome], task).item():z.5g}" for task in tasks]
    assert scores[0] != scores[1]
    expect(page.locator("#outcome dd")).to_have_text(scores)


def downloaded(page, name, folder):
    with page.expect_download() as coming:
        page.get_by_role("link", name=name).click()
    coming.value.save_as(path := folder / coming.value.suggested_filename)
    return path


def test_a_newcomer_presses_one_button_and_sees_a_walker_learn(tab, tmp_path):
    with Dashboard(tmp_path) as ui:
        tab.goto(ui.address)
        expect(tab).to_have_url(ui.site + "/")
        press(tab, "Teach a walker to walk")
        tab.wait_for_url(re.compile(r"generation=[1-9]"))
        expect(tab.locator("h1 .state")).to_have_text("finished")
        tab.get_by_role("slider").press("End")
        expect(tab.locator("text.mark")).to_have_text("breakthrough")
        expect(tab.locator(".gait rect.foot_down").nth(2)).to_be_visible()
        expect(tab.locator(".circuit [data-neuron]")).to_have_count(3)
        see_it_move(tab)


def test_the_slider_shows_the_best_of_any_generation_and_survives_a_reload(page, ui, client, tmp_path):
    search_id = finished(client, algorithm="ga", max_generations=40)
    result = client.result(search_id)
    page.goto(f"{ui.site}/searches/{search_id}")
    slow_down(page)
    for key in ["Home", *["ArrowRight"] * 12, *["ArrowLeft"] * 11]:
        page.get_by_role("slider").press(key, delay=70)
    expect(figure(page, "Generation")).to_have_text("1")
    expect(page.get_by_role("slider")).to_be_focused()
    page.reload()
    early = result.history[1].best_fitness
    assert early < result.best_fitness
    expect(figure(page, "Best so far")).to_have_text(f"{early:.5g}")
    expect(page.locator("#best dt:text-is('Fitness') + dd")).to_have_text(f"{early:.5g}")
    assert evowalk.replay(downloaded(page, "circuit", tmp_path)).fitness == pytest.approx(early)

    page.locator(".fitness .plot").hover()
    box = page.locator(".fitness .plot").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4 + 2, box["y"] + 50)
    expect(page.locator("#readout")).to_contain_text(f"Mean: {result.history[10].mean_fitness:.5g}")
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 - 2, box["y"] + 50, steps=3)
    page.mouse.up()
    expect(page.locator(".fitness .plot path").first).to_have_attribute("data-xs", re.compile("^10 .* 20$"))
    press(page, "Zoom out")

    page.get_by_role("slider").fill("36")
    press(page, "Play back")
    expect(figure(page, "Generation")).to_have_text("40")
    expect(page.get_by_role("button", name="Play back")).to_be_visible()

    page.get_by_text("Download", exact=True).click()
    assert evowalk.Result.load(downloaded(page, "Result and history", tmp_path)) == result
    settings = tomllib.loads(downloaded(page, "Settings", tmp_path).read_text())
    assert evowalk.SearchSpec.parse(settings) == result.spec


def test_the_form_explains_faults_and_starts_the_search_that_it_spells(page, client, tmp_path):
    press(page, "New search")
    page.get_by_role("combobox", name="Algorithm").select_option("ga")
    expect(page.get_by_label("Mutation variance", exact=True)).to_be_attached()
    page.get_by_label("Population size", exact=True).fill("-3")
    page.get_by_label("Neurons").press_sequentially("many", delay=230)
    expect(page.locator("[id='algorithm.population_size-fault']")).to_contain_text("not -3")
    expect(page.locator("[id='task.neurons-fault']")).to_contain_text("'many'")
    for label, text in {"Population size": "12", "Neurons": "4", "Seed": "0", "Max generations": "5"}.items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_label("Name", exact=True).fill("from the form")
    page.wait_for_url(re.compile("name=from"))
    page.reload()
    expect(page.locator("#as-command")).to_contain_text("--max-generations 5")
    command = (
        page.locator("#as-command").inner_text().replace("evowalk", f"{sys.executable} -m evowalk.cli", 1)
    )
    printed = json.loads(subprocess.check_output(f"{command} --json", shell=True, cwd=tmp_path))

    page.get_by_label("Seed").press("Enter")
    expect(page.locator("h1")).to_have_text("from the form finished")
    assert client.result("from the form").best_genome.tolist() == printed["best_genome"]

    press(page, "Run again with changes")
    expect(page.get_by_label("Neurons")).to_have_value("4")
    page.get_by_label("Name", exact=True).fill("from the form")
    expect(page.locator("#name-fault")).to_contain_text("from the form")
    press(page, "Start the search")
    expect(page.get_by_label("Name", exact=True)).to_be_focused()

    page.get_by_label("Name", exact=True).fill("")
    before = client.page_of_jobs().total
    page.get_by_role("button", name="Start the search").dblclick(delay=80)
    expect(page.locator("h1")).to_have_text("ga on walker finished")
    assert client.page_of_jobs().total == before + 1


def test_a_search_is_followed_cancelled_resumed_and_deleted(page, ui, client):
    search_id = client.submit(**ENDLESS, name="endless")
    page.goto(f"{ui.site}/searches/{search_id}")
    first = figure(page, "Generation").inner_text()
    expect(figure(page, "Generation")).not_to_have_text(first)
    # The headline and the walker are one, whenever they are looked at.
    page.locator("#best canvas").wait_for()
    expect(page.locator("[aria-busy]")).to_have_count(0)
    for _ in range(20):
        shown = page.locator("#history dl > :nth-child(2) dd, #best dl > :first-child dd").all_inner_texts()
        assert shown[0] == shown[1]
        page.wait_for_timeout(100)
    page.get_by_role("slider").press("Home")
    for button, state in (("Cancel", "cancelled"), ("Resume", "running")):
        page.get_by_role("button", name=button).dblclick(delay=80)
        expect(page.locator("h1 .state")).to_have_text(state)
        expect(figure(page, "Generation")).to_have_text("0")
    page.get_by_role("button", name="Delete", exact=True).press("Enter")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert client.get(search_id).name == "endless"
    press(page, "Delete")
    page.get_by_role("button", name="Delete for good").dblclick(delay=80)
    expect(page).to_have_url(ui.site + "/")
    page.goto(f"{ui.site}/searches/{search_id}")
    expect(page.locator("h1")).to_have_text("Not found")


def test_each_kind_of_task_shows_its_best(page, ui, client, tmp_path):
    for task, algorithm, expected in [
        ("oscillator", "cea", ["Output over its target", "Births", "Oldest"]),
        ({"kind": "gym", "env_id": "Mine-v0"}, "ga", ["Observation", "Action"]),
        ("bowl", "guess", ["The best genome", "Gene 1"]),
    ]:
        page.goto(f"{ui.site}/searches/{finished(client, task, algorithm, max_generations=5)}")
        for text in expected:
            expect(page.locator("main")).to_contain_text(text)
        if algorithm == "ga":
            expect(page.locator("h1")).to_contain_text("ga on Mine-v0")
            see_it_move(page)
            expect(page.get_by_alt_text("The network figure")).to_be_visible()
            press(page, "Freeze")
            expect(page.locator("#animate")).to_have_text("Animate")
            frozen = picture(page)
            page.wait_for_timeout(700)
            assert picture(page) == frozen
    for code, command in {"command": [], "python": [sys.executable, "-c"]}.items():
        text = page.locator(f"#as-{code}").text_content()
        line = text.replace("evowalk search", f"{sys.executable} -m evowalk.cli search")
        subprocess.run([*command, text] if command else ["sh", "-c", line], check=True, cwd=tmp_path)


def test_the_walker_is_lesioned_and_changed_by_mouse_and_keyboard(page, ui, client):
    result = client.result(search_id := finished(client, target_fitness=0.5))
    page.goto(f"{ui.site}/searches/{search_id}")
    slow_down(page)
    neuron = page.get_by_role("checkbox", name="Lesion neuron 3")
    neuron.dblclick(delay=80)
    expect(neuron).to_be_checked()
    expect_scores(page, result, lesions=[3])
    for key in ("Space", "ArrowRight", "ArrowRight", "Enter"):  # Sooner than the answers come.
        page.keyboard.press(key, delay=40)
    expect_scores(page, result, cut_connections=[[3, 2]])
    expect(page.get_by_role("checkbox", name="Cut neuron 3 to neuron 2")).to_be_focused()
    page.keyboard.press("Space")
    middle = """path => {
        const {x, y} = path.getPointAtLength(path.getTotalLength() / 2).matrixTransform(path.getScreenCTM());
        return {x, y};
    }"""
    point = page.locator("#link-1-1 .reach").evaluate(middle)
    page.mouse.click(point["x"], point["y"])
    expect(page.get_by_label("Cut connections")).to_have_value("[[1, 1]]")

    force = page.get_by_role("textbox", name="Max force")
    force.press_sequentially("-0.02", delay=230)
    expect(page.locator("[id='try.max_force-fault']")).to_contain_text("not -0.02")
    press(page, "Undo cut_connections")
    force.press("Home")
    force.press("Delete")
    expect_scores(page, result, max_force=0.02)
    page.reload()
    expect_scores(page, result, max_force=0.02)
    page.locator("#try summary").click()
    page.get_by_label("Rules").select_option("one_way")
    expect(page.locator("#outcome")).to_contain_text("one_way")
    press(page, "Undo all")
    expect(page.locator("#outcome dd")).to_have_count(0)
    expect(force).to_have_value("")
    expect(page.get_by_label("Rules")).to_have_value("")


def test_a_change_holds_the_winner_of_a_search_that_goes_on(page, ui, client):
    search_id = client.submit(**ENDLESS)
    page.goto(f"{ui.site}/searches/{search_id}")
    page.get_by_role("checkbox", name="Lesion neuron 1").click()
    page.wait_for_url(re.compile("generation="))
    client.cancel(search_id)
    held = client.generation(search_id, int(re.search(r"generation=(\d+)", page.url)[1]))
    expect(page.locator("#outcome dd")).to_have_text([f"{held.best_fitness:.5g}", "0"])


def test_a_model_moves_beside_its_network_and_is_tried_and_mapped(page, ui, client, tmp_path):
    result = client.result(search_id := finished(client, chasers.Chaser(), "ga", max_generations=10))
    page.goto(f"{ui.site}/searches/{search_id}")
    see_it_move(page)
    expect(page.locator(".circuit .caption")).to_have_text(["observation", "inter", "motor"])
    paths = page.get_by_alt_text("The paths figure")
    intact = paths.get_attribute("src")
    page.get_by_role("checkbox", name="Lesion motor 1").click()
    expect_scores(page, result, lesions=[3])
    expect(paths).not_to_have_attribute("src", intact)
    page.get_by_label("Lesions").fill("9")
    expect(page.locator("main")).to_contain_text("numbered from 1 to 3")
    page.get_by_label("Lesions").fill("")
    expect(paths).to_have_attribute("src", intact)

    page.get_by_label("Across", exact=True).select_option("goal")
    page.get_by_label("Up", exact=True).select_option("speed")
    page.get_by_label("Up, to").click()
    page.keyboard.type("2.5", delay=230)
    page.wait_for_url(re.compile("up.to=2.5"))
    page.reload()
    expect(page.get_by_alt_text("The map figure")).to_be_visible()
    cells = pd.read_csv(downloaded(page, "map's numbers", tmp_path)).set_index(["goal", "speed"])
    task = chasers.Chaser(trials=(), goal=0.6, speed=2.5)
    assert len(cells) == 121
    assert cells.loc[(0.6, 2.5), "fitness"] == pytest.approx(evowalk.evaluate([result.best_genome], task)[0])

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    # Work that would take hours gives way to the next change.
    page.get_by_label("Nap").fill("1e4")
    expect(page.locator("#best")).to_have_attribute("data-seconds", re.compile(r"[2-9]|\d\d"))
    page.get_by_label("Nap").fill("")
    page.get_by_role("textbox", name="Speed").fill("0.5")
    expect_scores(page, result, speed=0.5)


def test_joints_from_a_file_are_fitted_and_shown(page, ui, tmp_path):
    page.goto(f"{ui.site}/new?task=oscillator&algorithm=de&max_generations=2")
    file = tmp_path / "gait.csv"
    file.write_text("hip,knee\n")
    page.get_by_label("A file for task.target").set_input_files(file)
    expect(page.locator("[id='task.target-fault']")).to_contain_text("gait.csv")
    file.write_text("hip,knee\n" + "".join(f"{math.sin(t / 2)},{math.cos(t / 2)}\n" for t in range(60)))
    page.get_by_label("A file for task.target").set_input_files(file)
    expect(page.locator("#as-toml")).to_contain_text("knee")
    expect(page.locator("[id='task.target-note']")).to_contain_text("cycles of 12.")
    press(page, "Start the search")
    expect(page.locator("#best")).to_contain_text("knee: output over its target")
    assert "knee" in downloaded(page, "network", tmp_path).read_text()


def test_a_pasted_table_is_what_runs_or_else_nothing_does(page, ui, client):
    page.goto(f"{ui.site}/new?task=oscillator&algorithm=de&max_generations=0")
    slow_down(page)
    rows = "".join(f"{math.sin(t / 8)}\t{math.cos(t / 8)}\t{math.sin(t / 4)}\r\n" for t in range(200))
    table, target = "hip\tknee\tankle\r\n" + rows, page.get_by_label("Target", exact=True)
    paste(page, target, table + "1\toops\t1\r\n" + rows)
    page.get_by_label("Name", exact=True).press_sequentially("gait", delay=100)
    press(page, "Start the search")
    expect(target).to_be_focused()
    expect(page.locator("[id='task.target-fault']")).to_contain_text("oops")
    paste(page, target, table)
    target.press("Enter")
    expect(page.locator("h1")).to_have_text("gait finished")
    assert client.get("gait").spec.task.target.names == ["hip", "knee", "ankle"]

    press(page, "Run again with changes")
    page.get_by_label("Seed").fill("77")
    page.wait_for_url(re.compile("/new#.*seed=77"))  # Too long for a proxy's limit on addresses.
    page.reload()
    expect(page.locator("#as-toml")).to_contain_text("ankle")
    page.get_by_label("Choose the target").select_option(label="Sine wave of 50 steps")
    expect(page.locator("#as-toml")).to_contain_text("sine")
    expect(page.locator("#as-toml")).not_to_contain_text("rhythm")


def test_ask_and_tell_is_shown_before_and_after_its_first_generation(page, ui, client):
    search_id = client.submit({"kind": "objective", "lower": [-1], "upper": [1], "minimize": True}, "ga")
    page.goto(f"{ui.site}/searches/{search_id}")
    expect(page.locator("main")).to_contain_text("Waiting for the first generation")
    batch = client.ask(search_id)
    client.tell(search_id, batch.number, [float("nan")] * len(batch.genomes))
    expect(page.locator("main")).to_contain_text("No genome has had a finite fitness")
    batch = client.ask(search_id)
    values = 1 + batch.genomes[:, 0] ** 2
    client.tell(search_id, batch.number, values)
    expect(figure(page, "Least so far")).to_have_text(f"{values.min():.5g}")
    expect(page.locator("main")).to_contain_text("The best genome")


def test_names_and_errors_stay_text(page, ui, client):
    search_id = finished(client, "broken", "ga", name=MARKUP, labels={"note": "<b>x</b>"})
    page.goto(f"{ui.site}/searches/{search_id}")
    expect(page.locator("#why")).to_contain_text(MARKUP)
    for path in (
        f"/searches/{search_id}",
        f"/?q={MARKUP}",
        f"/compare?id={search_id}",
        f"/new?seed={MARKUP}",
    ):
        page.goto(ui.site + path)
        expect(page.locator("main")).to_contain_text(MARKUP[:10])
        expect(page.locator("main img, main b:text-is('x')")).to_have_count(0)


def test_searches_are_filtered_sorted_and_compared(page, ui, client):
    for size in (30, 4, 12):
        ga = {"kind": "ga", "population_size": size}
        finished(client, algorithm=ga, max_generations=10, name=f"size {size:02}", labels={"set": "sizes"})
    page.reload()
    slow_down(page)
    page.get_by_role("searchbox").press_sequentially("set=sizes", delay=260)
    expect(page.get_by_role("searchbox")).to_be_focused()
    expect(page.locator(".what > a")).to_have_text(["size 12", "size 04", "size 30"])
    press(page, "Name")
    expect(page.locator(".what > a")).to_have_text(["size 04", "size 12", "size 30"])
    page.get_by_label("Compare size 04").check()
    page.get_by_label("Compare size 30").check()
    page.get_by_label("Compare size 12").check()
    press(page, "set=sizes")
    expect(page.get_by_role("link", name="Compare 3")).to_be_visible()
    client.delete("size 12")
    press(page, "Compare 2")
    page.reload()
    expect(page.locator(".plot path")).to_have_count(2)
    expect(page.get_by_role("rowheader")).to_have_text(["State", "Best", "algorithm.population_size"])


def test_a_study_is_started_compared_and_opened_by_row(page, ui, client, tmp_path):
    page.goto(f"{ui.site}/new?algorithm=ga&max_generations=5&seed=0&name=sizes")
    page.get_by_label("Replicates").fill("30")
    page.get_by_label("Grid").fill("algorithm.size = [10, 20]")
    expect(page.locator("#grid-fault")).to_contain_text("no such field")
    page.get_by_label("Grid").fill("algorithm.population_size = [10, 20]")
    expect(page.locator("#as-toml")).to_contain_text("[grid]")
    press(page, "Start the study")
    expect(page.locator("#standing")).to_contain_text("60 of 60")
    table = client.study_table("sizes")
    page.reload()  # So that no part is still of fewer rows.
    page.get_by_label("Measure").select_option("best-fitness")
    expect(page.get_by_alt_text("The sweep figure of best fitness")).to_be_visible()
    (pair,) = evowalk.compare(table, "best-fitness").pairs
    expect(page.locator("#statistics")).to_contain_text(f"{pair.delta:+z.2f}")
    assert StudyTable.from_csv(downloaded(page, "Download the table", tmp_path)) == table
    page.locator("#rows").get_by_role("link", name="Best fitness").click()
    expect(page.locator("[aria-sort=descending]")).to_be_in_viewport()
    assert page.evaluate("scrollY")
    page.locator("#rows").get_by_role("button").first.click()
    expect(figure(page, "Best so far")).to_have_text(f"{table['best_fitness'].max():.5g}")
    press(page, "Its study")
    expect(page.locator("h1")).to_have_text("sizes finished")
    press(page, "Run again with changes")
    expect(page.get_by_label("Grid")).to_have_value('"algorithm.population_size" = [10, 20]')


def test_a_row_opens_although_one_of_its_settings_serves_only_other_cells(page, ui, client):
    search = {"task": {"max_sensor_weight": 8}, "algorithm": "ga", "max_generations": 2}
    study_id = client.submit_study(search=search, grid={"task.angle_sensor": [False, True]})
    fitness = client.study_table(study_id)["best_fitness"][0]
    for _ in range(2):
        page.goto(f"{ui.site}/studies/{study_id}")
        press(page, "Open row 0 as a search")
        expect(figure(page, "Best so far")).to_have_text(f"{fitness:.5g}")
    assert client.page_of_jobs(labels={"study": study_id}).total == 1


def test_a_study_whose_searches_failed_says_so(page, ui, client):
    client.study_table(
        client.submit_study(search={"task": "broken", "algorithm": "ga"}, replicates=2, name="doomed")
    )
    page.goto(f"{ui.site}/?state=failed&kind=study")
    expect(page.locator(".state")).to_have_text(["failed"])
    press(page, "doomed")
    expect(page.locator("main")).to_contain_text("2 of its 2 searches failed")


def test_the_analysis_opens_from_a_search(page, ui, client):
    page.goto(f"{ui.site}/searches/{finished(client, target_fitness=0.5)}")
    press(page, "Analyse")
    expect(page.frame_locator("iframe").locator("img").first).to_be_visible()
    expect(page.frame_locator("iframe").locator("body")).to_contain_text(re.compile("equilibri"))
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("It walks")
    press(page, "Back to the search")
    page.get_by_role("checkbox", name="Lesion neuron 1").click()
    expect(page.locator("#outcome")).to_contain_text("lesions = [1]")
    press(page, "Analyse")
    expect(page.locator(".heading")).to_contain_text("with lesions = [1]")
    expect(page.frame_locator("iframe").locator("img").first).to_be_visible()
    expect(page.frame_locator("iframe").locator("body")).not_to_contain_text("It walks")
    press(page, "Back to the search")
    expect(page.get_by_label("Lesions")).to_have_value("[1]")


def test_no_view_is_wider_than_a_phone(page, ui, client):
    search_id = finished(client, algorithm="cea", max_generations=3, name="long" * 30)
    study_id = client.submit_study(search={"max_generations": 2}, grid={"task.neurons": [3, 4]}, replicates=2)
    client.study_table(study_id)
    page.set_viewport_size({"width": 360, "height": 700})
    for path in ("/", "/new", f"/searches/{search_id}", f"/compare?id={search_id}", f"/studies/{study_id}"):
        page.goto(ui.site + path)
        page.locator("h1").wait_for()
        expect(page.locator(".loading")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path


def test_a_page_recovers_when_the_server_or_the_dashboard_returns(tab, tmp_path):
    with Server(tmp_path / "data") as server, Dashboard(tmp_path, "--server", server.address) as ui:
        tab.goto(ui.address)
        for away, name in ((server, "first"), (ui, "second")):
            away.stop()
            expect(tab.locator("#notice")).to_contain_text("Disconnected")
            tab.get_by_role("button", name="Teach a walker to walk").click()
            expect(tab.locator("#refusal")).to_contain_text("did not work")
            if away is server:
                tab.reload()
            away.start()
            server.client().submit(max_generations=0, name=name)
            expect(tab.get_by_role("link", name=name)).to_be_visible()
            expect(tab.locator("#notice")).to_be_hidden()
        assert server.client().page_of_jobs().total == 2


def test_the_form_asks_the_server_that_it_joins_and_its_notices_outlast_a_restart(tab, tmp_path):
    env_id, path = "odd_envs:Unseeded-v0", {"PYTHONPATH": str(Path(chasers.__file__).parent)}
    with (
        Server(tmp_path / "data", "--allow-env", env_id, env=path) as server,
        Dashboard(tmp_path, "--server", server.address, env=path) as ui,
    ):
        query = "task=gym&algorithm=ga&algorithm.population_size=4&task.max_episode_steps=5&max_generations=1"
        for name in ("first", "second"):  # A process logs this warning only once.
            tab.goto(ui.address.replace("/?", f"/new?{query}&name={name}&"))
            slow_down(tab)
            field = tab.locator("[id='task.env_id']")
            field.press_sequentially("Other-v3", delay=230)
            expect(tab.locator("[id='task.env_id-fault']")).to_contain_text("--allow-env")
            field.fill(env_id)
            expect(tab.locator("#as-toml")).to_contain_text(env_id)
            expect(tab.locator("main")).not_to_contain_text("cannot be repeated")  # Only running shows that.
            tab.get_by_role("button", name="Start the search").dblclick(delay=80)
            expect(tab.locator("h1")).to_have_text(f"{name} finished")
            expect(tab.locator("#notices")).to_contain_text("cannot be repeated")
        server.stop()
        server.start()
        tab.reload()
        expect(tab.locator("#notices")).to_contain_text("cannot be repeated")
        assert server.client().page_of_jobs().total == 2


def test_a_model_that_only_the_server_has_gets_the_remedy(tab, tmp_path):
    allowed = ["--import", chasers.__file__, "--allow", "chasers:Hopper"]
    with Server(tmp_path / "data", *allowed) as server:
        search_id = finished(server.client(), chasers.Hopper(), "ga", max_generations=2)
        for flags, wanted in (([], "--import chasers"), (allowed[:2], "The best walker")):
            with Dashboard(tmp_path, "--server", server.address, *flags) as ui:
                tab.goto(ui.address.replace("/?", f"/searches/{search_id}?"))
                expect(tab.locator("#best")).to_contain_text(wanted)
                expect(tab.locator("#try")).to_have_count(len(flags) // 2)


def test_another_site_can_neither_read_nor_start_anything(page, ui, client, tmp_path):
    (tmp_path / "index.html").write_text(
        f"<form method=post action={ui.site}/first-walk><button>Go</button></form>"
        f"<iframe src={ui.site}></iframe><a href={ui.site}/new>Link</a>"
    )
    before = client.page_of_jobs().total
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        visitor = page.context.new_page()
        visitor.goto(f"http://127.0.0.1:{other.server_port}")
        press(visitor, "Link")
        expect(visitor.locator("h1")).to_have_text("New search")
        visitor.goto(f"http://127.0.0.1:{other.server_port}")
        other.shutdown()
    assert "Your work" not in visitor.frames[1].content()
    assert page.context.cookies() == []
    read = "site => fetch(site, {credentials: 'include'}).then(() => 'read', () => 'refused')"
    assert visitor.evaluate(read, ui.site) == "refused"
    press(visitor, "Go")
    expect(visitor.locator("h1")).to_have_text("A token is needed")
    assert client.page_of_jobs().total == before


def test_the_command_opens_the_browser_and_takes_its_server_with_it(tmp_path):
    opener = tmp_path / "opener"
    opener.write_text('#!/bin/sh\necho "$1" > opened\n')
    opener.chmod(0o700)
    with Dashboard(tmp_path, env={"BROWSER": str(opener)}) as ui:
        wait_until(lambda: (tmp_path / "opened").exists() and (tmp_path / "opened").read_text())
        opened = (tmp_path / "opened").read_text().strip()
        assert opened.startswith(f"{ui.site}/?token=")
        assert opened != ui.address
        family = [process := psutil.Process(ui.process.pid), *process.children()]
        listeners = [
            each for member in family for each in member.net_connections() if each.status == "LISTEN"
        ]
        assert {each.laddr.ip.removeprefix("::ffff:") for each in listeners} == {"127.0.0.1"}

        again = [*EVOWALK, "ui", "--no-browser", "--port", "0", *ui.flags]
        second = subprocess.run(again, capture_output=True, text=True)
        assert second.returncode == 1
        assert re.fullmatch(r"error: .* in use .* --server\n", second.stderr)
        process.kill()
        wait_until(lambda: all(not each.is_running() or each.status() == "zombie" for each in family))
    with Dashboard(tmp_path) as ui:
        assert ui.stop() == 0
    assert ui.log() == ""
