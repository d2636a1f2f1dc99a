from contextlib import ExitStack

import pytest
from servers import Server

from evowalk.client.client import Client
from evowalk.server.app import serving
from evowalk.server.settings import ServerSettings


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A server process with default settings, shared by the tests that leave it as they found it."""
    with Server(tmp_path_factory.mktemp("shared") / "data") as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    return server.client()


@pytest.fixture(scope="session")
def stub(server):
    return server.stub()


@pytest.fixture
def stack():
    with ExitStack() as resources:
        yield resources


@pytest.fixture
def serve(tmp_path, stack):
    """Starts a server in this process, which is quicker than a new one, and returns where it listens."""

    def start(token=None, **settings):
        settings = ServerSettings.parse({"port": 0, "data": tmp_path / "data", **settings})
        return stack.enter_context(serving(settings, token))

    return start


@pytest.fixture
def connect(serve, stack):
    """Starts a server as `serve` does, and returns a client of it."""
    return lambda **settings: stack.enter_context(Client(serve(**settings).address))
