"""Builds the Dockerfile with buildah, on a base made by debootstrap, and runs it. See `make test-image`."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import grpc
import psutil
import pytest

import evowalk

ROOT = Path(__file__).parents[2]
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
# The container shares this machine's network, so the image's own port must be free.
ADDRESS = "127.0.0.1:50051"
SEARCH = {"algorithm": "ga", "seed": 0, "max_generations": 20}

pytestmark = pytest.mark.timeout(1800)


class Container:
    """The built image, in a storage folder of its own."""

    def __init__(self, folder):
        self._buildah = [
            "buildah",
            "--storage-driver=vfs",
            f"--root={folder}/root",
            f"--runroot={folder}/run",
        ]
        base = self._output("from", "scratch")
        self._output("add", base, os.environ["IMAGE_ROOT"], "/")
        self._output("config", "--env=PATH=/usr/sbin:/usr/bin:/sbin:/bin", base)
        self._output("commit", "--rm", base, "localhost/base")
        options = ["--isolation=chroot", "--format=docker", "--pull-never", "--build-arg=BASE=localhost/base"]
        trust = f"--volume={CERTIFICATES}:{CERTIFICATES}:ro"
        subprocess.run([*self._buildah, "build", *options, trust, "--tag=evowalk", ROOT], check=True)
        self.config = json.loads(self._output("inspect", "--type=image", "evowalk"))["Docker"]["config"]
        self._name = self._output("from", "--pull-never", "evowalk")
        # Or buildah would mount a volume of its own over ours.
        self._output("config", "--volume=/data-", self._name)
        self._data = Path(self._output("mount", self._name)) / "data"

    def new_volume(self, path):
        """Do as Docker does: a new volume starts as a copy of the image's folder."""
        subprocess.run(["cp", "--archive", self._data, path], check=True)
        return path

    def command(self, arguments, *options):
        return [*self._buildah, "run", "--isolation=chroot", *options, self._name, "--", *arguments]

    def is_healthy(self):
        kind, *check = self.config["Healthcheck"]["Test"]
        assert kind == "CMD"
        return subprocess.run(self.command(check), capture_output=True, check=False).returncode == 0

    @contextmanager
    def serving(self, volume):
        command = self.command(self.config["Entrypoint"] + self.config["Cmd"], f"--volume={volume}:/data")
        with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as buildah:
            assert "serving" in buildah.stdout.readline()
            server = next(child for child in buildah.children(recursive=True) if child.name() == "evowalk")
            try:
                yield server
            finally:
                server.terminate()
            assert buildah.wait(10) == 0

    def _output(self, *arguments):
        return subprocess.check_output([*self._buildah, *arguments], text=True).strip()


@pytest.fixture(scope="module")
def container(tmp_path_factory):
    folder = tmp_path_factory.mktemp("storage")
    try:
        yield Container(folder)
    finally:
        # Each layer is a full copy, gigabytes in all.
        shutil.rmtree(folder)


def kernels(volume):
    return {path: path.stat().st_mtime_ns for path in volume.rglob("*.nbc")}


def test_the_entry_point_serves_searches_safely_and_keeps_them(container, tmp_path):
    assert list(container.config["Volumes"]) == ["/data"]
    volume = container.new_volume(tmp_path / "data")
    compiled = kernels(volume)
    expected = evowalk.search(**SEARCH).history

    with container.serving(volume) as server:
        assert server.uids().real != 0
        assert container.is_healthy()
        with evowalk.Client(ADDRESS) as stranger, pytest.raises(Exception, match="token") as refusal:
            stranger.search(**SEARCH)
        assert refusal.value.code is grpc.StatusCode.UNAUTHENTICATED
        token = (volume / "token").read_text()
        with evowalk.Client(ADDRESS, token=token) as client:
            assert list(client.stream(**SEARCH)) == expected
            search_id = client.submit(**SEARCH)
    assert not container.is_healthy()

    with container.serving(volume), evowalk.Client(ADDRESS, token=token) as client:
        assert list(client.watch(search_id)) == expected
    assert compiled
    assert kernels(volume) == compiled


def test_the_dashboard_is_in_the_image(container, tmp_path):
    volume = container.new_volume(tmp_path / "data")
    ui = [*container.config["Entrypoint"], "ui", "--no-browser", "--port=0", "--server-port=0"]
    command, fetch = container.command(ui, f"--volume={volume}:/data"), build_opener(ProxyHandler({})).open
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as buildah:
        address = buildah.stdout.readline().split()[-1]
        try:
            with fetch(address) as page:
                assert b"Teach a walker to walk" in page.read()
            with pytest.raises(HTTPError, match="401") as refusal:
                fetch(address.partition("?")[0])
            refusal.value.close()
            assert container.is_healthy()
        finally:
            next(child for child in buildah.children(recursive=True) if child.name() == "evowalk").terminate()


def test_another_processor_compiles_once(container, tmp_path):
    volume = container.new_volume(tmp_path / "data")
    search = [*container.config["Entrypoint"], "search", "--algorithm=ga", "--max-generations=2"]
    command = container.command(search, f"--volume={volume}:/data", "--env=NUMBA_CPU_NAME=generic")
    built = kernels(volume)
    subprocess.run(command, check=True)
    compiled = kernels(volume)
    assert len(compiled) > len(built)
    subprocess.run(command, check=True)
    assert kernels(volume) == compiled


def test_any_user_can_search_without_a_volume(container):
    search = [*container.config["Entrypoint"], "search", "--algorithm=ga", "--max-generations=2", "--json"]
    output = subprocess.check_output(container.command(search, "--user=54321:54321", "--workingdir=/"))
    assert json.loads(output)["generations"] == 2
