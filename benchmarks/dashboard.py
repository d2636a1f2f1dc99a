"""The dashboard in a real browser: opening large things, and what watching costs a search.

It needs Playwright, and Chromium on PATH.
"""

import sys
import tempfile
import time
from pathlib import Path

from finding import CHEAP, fill
from harness import print_table, processor

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from dashboards import Dashboard, chromium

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


if __name__ == "__main__":
    print(processor())
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder, "data"))
        with Dashboard(folder) as ui, ui.client() as client, chromium() as browser:
            page = browser.new_page()
            page.set_default_timeout(120_000)
            page.goto(ui.address.replace("/?", "/new?"))
            print_table(["What", "Measured"], rows(ui, client, page))
