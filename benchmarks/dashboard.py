"""The dashboard in a real browser: opening large things, what watching costs a search, and trying a winner.

It needs Playwright, and Chromium on PATH. With the argument `tries`, it measures only the last.
"""

import sys
import tempfile
import time
from collections import Counter
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import psutil
from finding import CHEAP, fill
from harness import print_table, processor

import evowalk
from evowalk.web.formatting import number

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from dashboards import Dashboard, chromium

MODELS = Path(__file__).parents[1] / "examples/models"
sys.path.append(str(MODELS))
# Each body's module, and the constant that is changed.
BODIES = {
    "walker": ("", "max_force"),
    "Slope": ("slope", "slope"),
    "Homeostasis": ("homeostasis", "rate"),
    "Swimmer": ("swimmer", "drag_ratio"),
    "ThreeBodies": ("three_bodies", "noise"),
    "VisualAgent": ("visual_agent", "last_height"),
}
SEARCHES = {
    "10 walkers a generation": CHEAP,
    "2,000 walkers a generation": CHEAP | {"algorithm": {"kind": "ga", "population_size": 2000}},
}


def seconds_to_open(page, address, wanted):
    start, times = time.perf_counter(), []
    page.goto(address)
    for each in wanted:
        page.locator(each).first.wait_for()
        times.append(f"{time.perf_counter() - start:.2f} s")
    return " and ".join(times)


def generations_a_second(client, search_id, page, address):
    page.goto(address)
    page.wait_for_timeout(1000)
    first, start = client.get_job(search_id, full=False).done, time.perf_counter()
    page.wait_for_timeout(5000)
    return (client.get_job(search_id, full=False).done - first) / (time.perf_counter() - start)


def rows(ui, client, page):
    for label, (path, *wanted) in {
        "Open a list of 10,000": ("/", ".what"),
        "Open its last page, by name": ("/?sort=name&page=200", ".what"),
        "Filter it by a default": ("/?q=task.neurons=3", ".pager"),
        "Open a million generations: curves, and walker": ("/searches/long", ".fitness .plot", "canvas"),
    }.items():
        yield label, "; again, ".join(seconds_to_open(page, ui.site + path, wanted) for _ in range(2))
    for label, settings in SEARCHES.items():
        search_id = client.submit(**settings)
        addresses = f"{ui.site}/searches/{search_id}", "about:blank"
        seconds_to_open(page, addresses[0], ["canvas"])  # By then all is compiled.
        rates = [
            [generations_a_second(client, search_id, page, each) for each in addresses] for _ in range(3)
        ]
        client.cancel(search_id)
        watched, alone = map(sum, zip(*rates, strict=True))
        yield f"A watched search's speed, with {label}", f"{watched / alone:.0%}"


def open_and_rest(page, address):
    page.goto(address)
    page.locator("#best .circuit").wait_for()
    rest(page)


def rest(page):
    page.wait_for_timeout(300)
    page.locator("[aria-busy]").first.wait_for(state="detached")


def cpu_seconds(ui):
    """Of the dashboard, its server and its workers, by process."""
    root = psutil.Process(ui.process.pid)
    return Counter({each.pid: sum(each.cpu_times()[:2]) for each in (root, *root.children(recursive=True))})


def seconds_to_show(ui, page, result, act, **change):
    """From a person's act until the changed episode and its fitness are on the page: elapsed, and CPU."""
    fitness = evowalk.evaluate([result.best_genome], result.spec.task.replace(**change)).item()
    (value,), before, start = change.values(), cpu_seconds(ui), time.perf_counter()
    act()
    is_shown = "text => document.querySelector('#outcome').textContent.includes(text)"
    page.wait_for_function(is_shown, arg=f"= {value}")
    seconds = time.perf_counter() - start, (cpu_seconds(ui) - before).total()
    assert page.locator("#outcome dd").last.inner_text() == number(fitness)
    rest(page)
    return seconds


def tries(ui, client, page):
    """The first change of each kind, and the median of the next three, which are all new ones."""
    for kind, (module, constant) in BODIES.items():
        task = getattr(import_module(module), kind)() if module else kind
        result = client.result(search_id := client.submit(task, seed=0, max_evaluations=500))
        timed = partial(seconds_to_show, ui, page, result)
        open_and_rest(page, address := f"{ui.site}/searches/{search_id}")
        lesions = [
            timed(partial(page.locator(f"#neuron-{neuron}").dispatch_event, "click"), lesions=wanted)
            for neuron, wanted in ((1, [1]), (2, [1, 2]), (1, [2]), (3, [2, 3]))
        ]
        open_and_rest(page, address)
        field = page.locator(f"[id='try.{constant}']")
        typed = [
            timed(partial(field.fill, str(each)), **{constant: each}) for each in (0.11, 0.12, 0.13, 0.14)
        ]
        times = [lesions[0], np.median(lesions[1:], axis=0), typed[0], np.median(typed[1:], axis=0)]
        yield kind, *(f"{elapsed:.2f} s ({cpu:.2f})" for elapsed, cpu in times)


if __name__ == "__main__":
    print(processor())
    with tempfile.TemporaryDirectory() as folder:
        is_whole = "tries" not in sys.argv
        if is_whole:
            fill(Path(folder, "data"))
        imports = [f"--import={MODELS / module}.py" for module, _ in BODIES.values() if module]
        with Dashboard(folder, *imports) as ui, ui.client() as client, chromium() as browser:
            page = browser.new_page()
            page.set_default_timeout(120_000)
            page.goto(ui.address.replace("/?", "/new?"))
            if is_whole:
                print_table(["What", "Measured"], rows(ui, client, page))
            headings = ["Body", "First lesion (CPU)", "Next ones", "First constant", "Next ones"]
            print_table(headings, tries(ui, client, page))
