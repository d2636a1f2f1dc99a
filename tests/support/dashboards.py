"""Starts `evowalk ui` as a real process on free loopback ports, and a browser to look at it."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from servers import EVOWALK, clean_environment

from evowalk.client.client import Client

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
QUIET += ["--disable-sync", "--no-first-run"]
# A script that delays each answer by 0.15 s, until the next page is loaded.
SLOW_CONNECTION = """{
    const plain = fetch, pause = answer => new Promise(go => setTimeout(go, 150, answer));
    window.fetch = (...given) => plain(...given).then(pause);
    undefined;
}"""


class Dashboard:
    """`with Dashboard(folder) as ui:` runs it for the length of the block, with its home in that folder.

    Attributes:
        address: The address that it printed, with the token.
        site: That address without its path.
        server: The address of its server.
    """

    def __init__(self, folder, *flags, env=None):
        self.folder, self.port = Path(folder), 0
        self.flags = [str(flag) for flag in flags]
        if "--server" not in self.flags:
            self.flags += ["--data", str(self.folder / "data"), "--server-port", "0"]
        self._env = clean_environment(HOME=str(folder), USERPROFILE=str(folder), **(env or {}))
        self._browser = [] if "BROWSER" in (env or {}) else ["--no-browser"]

    def start(self):
        command = [*EVOWALK, "ui", "--port", str(self.port), *self._browser, *self.flags]
        with (self.folder / "ui.log").open("a") as log:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, text=True, env=self._env, cwd=self.folder
            )
        first = self.process.stdout.readline()
        assert first.startswith("The dashboard is at "), self.log()
        self.address = first.split()[-1]
        self.site = self.address.partition("/?")[0]
        self.port = int(self.site.rpartition(":")[2])
        self.server = self.process.stdout.readline().partition("--server ")[2].split()[0].rstrip(".")
        return self

    def stop(self):
        """Send SIGTERM, and return the exit code."""
        self.process.terminate()
        self.process.stdout.close()
        return self.process.wait(60)

    def client(self):
        return Client(self.server)

    def log(self):
        return (self.folder / "ui.log").read_text()

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()


@contextmanager
def chromium():
    """The Chromium or Chrome on PATH, under Playwright."""
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    assert path, "these tests need Chromium on PATH; on Debian: apt-get install chromium"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        try:
            yield browser
        finally:
            browser.close()
