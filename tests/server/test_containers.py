"""What a container's environment does to a server, and the container's health check."""

import os
import socket
import subprocess
import sys

import grpc
import pytest
from certificates import certificate
from servers import EVOWALK, clean_environment, refused

from evowalk.cli import serve as command
from evowalk.core.errors import InputError
from evowalk.server import probe
from evowalk.server.settings import ServerSettings

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="containers are Linux")


@pytest.mark.parametrize(
    "variables",
    [{"EVOWALK_TOKEN": ""}, {"EVOWALK_TOKEN": " \n"}, {"EVOWALK_TOKEN_FILE": ""}],
    ids=str,
)
def test_an_empty_token_stops_the_server(monkeypatch, tmp_path, variables):
    monkeypatch.setattr(os, "environ", clean_environment(**variables))
    with pytest.raises(InputError, match="token: it is empty"):
        command.serve(port=0, data=tmp_path)
    (tmp_path / "blank").write_text("\ufeff\r\n")
    with pytest.raises(InputError, match="token: it is empty"):
        command.serve(port=0, data=tmp_path, token_file=tmp_path / "blank")


def test_the_addresses_that_kubernetes_injects_are_not_taken_for_settings(tmp_path):
    injected = dict.fromkeys(
        ["EVOWALK_PORT", "EVOWALK_METRICS_PORT", "EVOWALK_PORT_50051_TCP"], "tcp://127.0.0.1:1"
    )
    # A key without a certificate stops the server once all its options are read, before it takes a port.
    words = [*EVOWALK, "serve", "--tls-key", "key"]
    ended = subprocess.run(
        words, env=clean_environment(**injected), cwd=tmp_path, capture_output=True, text=True
    )
    assert ended.stderr.startswith("error: tls_cert: give a certificate and its key together")


@on_linux
def test_the_health_check_follows_the_port_and_mutual_tls_and_ignores_proxies(serve, stack, tmp_path):
    ours = certificate(tmp_path, "server")
    port = serve(**ours, tls_client_ca=ours["tls_cert"]).address.rpartition(":")[2]
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        proxies = dict.fromkeys(["http_proxy", "grpc_proxy"], f"http://127.0.0.1:{proxy.getsockname()[1]}")
        environment = clean_environment(EVOWALK_PORT=port, no_proxy="", **proxies)
        subprocess.run([sys.executable, "-m", probe.__name__], env=environment, check=True)

    name = probe.sockets()[port]
    with grpc.insecure_channel(f"unix-abstract:{name}") as channel, refused("UNAUTHENTICATED"):
        channel.unary_unary("/evowalk.v1.OptimizerService/ListSearches")(b"")
    stack.close()
    assert not probe.is_serving(name)


def test_a_cluster_is_used_while_its_name_exists(monkeypatch):
    assert ServerSettings().cluster_now() is None
    settings = ServerSettings(cluster_if_present="tcp://localhost:8786")
    assert settings.cluster_now() == "tcp://localhost:8786"

    def unknown(*_):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    assert settings.cluster_now() is None
    assert (
        ServerSettings(cluster="tcp://localhost:1", cluster_if_present="localhost:2").cluster_now()
        == "tcp://localhost:1"
    )
