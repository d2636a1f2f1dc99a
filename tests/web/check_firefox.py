"""The dashboard in Firefox, at a person's speed. Playwright drives only its own build of it."""

import os
import shutil
from pathlib import Path

import chasers
import pytest
from dashboards import SLOW_CONNECTION, Dashboard
from selenium import webdriver
from selenium.common import JavascriptException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from servers import Server, wait_until

import evowalk

TOOLS = Path(__file__).parents[2] / "build/tools/geckodriver/bin"
QUIET = {
    "network.proxy.type": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.disabledForTesting": True,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
    "identity.fxaccounts.enabled": False,
    "extensions.update.enabled": False,
}


@pytest.fixture(scope="module")
def firefox():
    options = webdriver.FirefoxOptions()
    binary = shutil.which("firefox-esr") or shutil.which("firefox")
    driver = shutil.which("geckodriver", path=f"{os.environ['PATH']}{os.pathsep}{TOOLS}")
    assert binary, "this test needs Firefox on PATH; on Debian: apt-get install firefox-esr"
    assert driver, "this test needs geckodriver on PATH; .ci/system-tools installs it"
    options.binary_location = binary
    options.add_argument("--headless")
    for name, value in QUIET.items():
        options.set_preference(name, value)
    # Given its driver, Selenium downloads nothing.
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        browser.implicitly_wait(120)
        browser.set_window_size(1300, 1000)
        yield browser


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent.trim())"
    try:
        return browser.execute_script(script, selector)
    except JavascriptException:  # The next page is being loaded.
        return []


def wait_for_text(browser, selector, text):
    wait_until(lambda: text in "".join(texts(browser, selector)), 120)


def click(browser, selector):
    """Selenium's own click scrolls only to the window's edge, where the form's bar lies."""
    element = browser.find_element("css selector", selector)
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    ActionChains(browser).click(element).perform()


def type_slowly(browser, field, text):
    keys = ActionChains(browser)
    click(browser, f"[name='{field}']")
    for key in text:
        keys.send_keys(key).pause(0.23)
    keys.perform()


def slow_down(browser):
    browser.find_element("tag name", "h1")
    browser.execute_script(SLOW_CONNECTION)


def start_twice(browser):
    ActionChains(browser).double_click(browser.find_element("css selector", ".start .large")).perform()


def test_a_model_is_started_from_the_form_and_then_moves_and_is_tried(firefox, tmp_path):
    with Dashboard(tmp_path, "--import", chasers.__file__) as ui, ui.client() as client:
        firefox.get(ui.address.replace("/?", "/new?algorithm=ga&seed=1&"))
        Select(firefox.find_element("id", "choose-task")).select_by_value("chaser")
        type_slowly(firefox, "task.speed", "1.5")
        type_slowly(firefox, "max_generations", "10")
        start_twice(firefox)
        wait_until(lambda: texts(firefox, "h1 .state") == ["finished"], 120)
        (job,) = client.page_of_jobs().jobs
        result = client.result(job.id)
        assert (result.spec.task, result.generations) == (chasers.Chaser(speed=1.5), 10)

        def wait_for_scores(**changes):
            tasks = result.spec.task, result.spec.task.replace(**changes)
            scores = [f"{evowalk.evaluate([result.best_genome], task).item():z.5g}" for task in tasks]
            wait_until(lambda: texts(firefox, "#outcome dd") == scores, 120)

        pictures, canvas = set(), firefox.find_element("id", "screen")
        script = "return arguments[0].toDataURL()"
        wait_until(lambda: pictures.add(firefox.execute_script(script, canvas)) or len(pictures) > 2, 60)
        click(firefox, "#neuron-1 circle")
        wait_for_scores(lesions=[1])
        ActionChains(firefox).send_keys(Keys.SPACE, Keys.TAB, Keys.ARROW_DOWN, Keys.ENTER).perform()
        wait_for_scores(cut_connections=[[2, 3]])
        type_slowly(firefox, "try.speed", "0.25")
        wait_for_scores(cut_connections=[[2, 3]], speed=0.25)
        firefox.refresh()
        wait_for_scores(cut_connections=[[2, 3]], speed=0.25)
        wait_until(lambda: firefox.find_element("css selector", "#paths img").size["height"] > 200)
        click(firefox, "#try .button")
        wait_until(lambda: texts(firefox, "#outcome") == [""], 120)
    wait_for_text(firefox, "#notice", "Disconnected")
    assert "Traceback" not in ui.log()


def test_typing_outlasts_refreshes_a_slow_connection_and_a_stopped_server(firefox, tmp_path):
    with Server(tmp_path / "data") as server, Dashboard(tmp_path, "--server", server.address) as ui:
        firefox.get(ui.address.replace("/?", "/new?algorithm=ga&"))
        slow_down(firefox)
        type_slowly(firefox, "task.neurons", "many")
        wait_for_text(firefox, "[id='task.neurons-fault']", "'many'")
        type_slowly(firefox, "task.neurons", Keys.END + 4 * Keys.BACKSPACE + "4")
        server.stop()
        type_slowly(firefox, "max_generations", "1000000000")
        wait_for_text(firefox, "#notice", "Disconnected")
        type_slowly(firefox, "name", "goes on")
        server.start()
        wait_for_text(firefox, "#as-toml", "1000000000")
        start_twice(firefox)
        wait_until(lambda: texts(firefox, "h1 .state") == ["running"], 120)
        (job,) = (client := server.client()).page_of_jobs().jobs
        spec = client.get(job.id).spec
        assert (job.name, spec.task.neurons, spec.max_generations) == ("goes on", 4, 10**9)

        client.submit(max_generations=0, name="another")
        firefox.get(ui.site)  # While a search runs, the list refreshes itself.
        slow_down(firefox)
        type_slowly(firefox, "q", "task.neurons=4")
        wait_until(lambda: texts(firefox, ".what > a") == ["goes on"])
        assert firefox.switch_to.active_element.get_property("value") == "task.neurons=4"
    assert "Traceback" not in ui.log()
