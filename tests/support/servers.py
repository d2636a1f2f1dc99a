"""Starts `evowalk serve` as a real process, on a free loopback port."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import grpc
import pytest

from evowalk.client.client import Client
from evowalk.client.errors import ServiceError
from evowalk.v1.optimizer_service_pb2_grpc import OptimizerServiceStub

EVOWALK = [sys.executable, "-m", "evowalk.cli"]


def clean_environment(**variables):
    """The environment without the developer's own evowalk settings."""
    return {name: value for name, value in os.environ.items() if not name.startswith("EVOWALK_")} | variables


def wait_until(condition, seconds=60):
    """Poll until `condition()` is true, and return what it returned."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
    return value


class Server:
    """`with Server(data, "--cores", "1") as server:` serves for the length of the block.

    After `kill` or `stop`, `start` serves the same data on the same port again.
    """

    def __init__(self, data, *flags, env=None, command=EVOWALK):
        self.data = Path(data)
        self.flags = [str(flag) for flag in flags]
        self.log_file = self.data.with_name(f"{self.data.name}.log")
        self.port = 0
        self.process = None
        self._env = clean_environment(**(env or {}))
        self._command = command
        self._channels = []

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def start(self):
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(
                [*self._command, "serve", "--port", str(self.port), "--data", str(self.data), *self.flags],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=self._env,
            )
        first_line = self.read_line()
        if not first_line.startswith("evowalk is serving on "):
            self.kill()
            raise AssertionError(f"the server did not start:\n{self.log_file.read_text()}")
        self.port = int(first_line.rpartition(":")[2])
        return self

    def read_line(self):
        """The next line of its standard output."""
        return self.process.stdout.readline().strip()

    def stop(self):
        """Send SIGTERM, and return the exit code."""
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def client(self, *arguments, **options):
        """A client, closed at the end of the block."""
        self._channels.append(Client(self.address, *arguments, **options))
        return self._channels[-1]

    def channel(self, options=()):
        """A channel with gRPC's default settings, closed at the end of the block."""
        self._channels.append(grpc.insecure_channel(self.address, options))
        return self._channels[-1]

    def stub(self, options=()):
        return OptimizerServiceStub(self.channel(options))

    def log(self):
        """Its log so far, an object for each line."""
        return [json.loads(line) for line in self.log_file.read_text().splitlines()]

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        for channel in self._channels:
            channel.close()
        self.stop()


@contextmanager
def refused(code, match=None):
    """Expect a call, through the client or a stub, to fail with this status."""
    with pytest.raises((ServiceError, grpc.RpcError), match=match) as caught:
        yield
    error = caught.value
    assert (error.code if isinstance(error, ServiceError) else error.code()) == grpc.StatusCode[code]


def metric(port, name):
    """The value of one line of a server's Prometheus metrics, or `None` if there is no such line yet."""
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
    return next((float(line.removeprefix(name)) for line in lines if line.startswith(f"{name} ")), None)
