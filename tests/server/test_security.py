"""Tokens, TLS, and what a request may make the server do."""

import json
import stat
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from certificates import certificate
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from servers import Server, refused

from evowalk.client.client import Client
from evowalk.client.security import loopback_endpoints
from evowalk.client.tls import read_authorities, read_identity
from evowalk.core.errors import InputError
from evowalk.server.access import Access
from evowalk.server.settings import ServerSettings
from evowalk.v1 import optimizer_service_pb2 as pb

TOKEN = "correct-horse-battery"


def searches_seen_by(*arguments, **options):
    with Client(*arguments, **options) as client:
        return list(client.list_searches())


def test_only_health_checks_go_without_the_token(serve):
    with grpc.insecure_channel(serve(TOKEN).address) as channel:
        for name in ("", "evowalk.v1.OptimizerService"):
            health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=name))
            assert health.status == health_pb2.HealthCheckResponse.SERVING
        for method in pb.DESCRIPTOR.services_by_name["OptimizerService"].methods:
            with refused("UNAUTHENTICATED"):
                next(channel.unary_stream(f"/evowalk.v1.OptimizerService/{method.name}")(b""))
        listing = reflection_pb2.ServerReflectionRequest(list_services="")
        with refused("UNAUTHENTICATED"):
            next(reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo(iter([listing])))


def test_off_loopback_a_token_is_made_kept_private_and_never_logged(tmp_path):
    with Server(tmp_path / "data", "--host", "0.0.0.0", "--log-level", "debug") as server:
        file = server.data / "token"
        assert server.read_line().endswith(str(file))
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        token = file.read_text().strip()
        for wrong in (None, token[:-1], token + "x"):
            with refused("UNAUTHENTICATED"):
                searches_seen_by(server.address, wrong)
        assert searches_seen_by(server.address, token) == []
    assert [entry["code"] for entry in server.log() if "code" in entry] == [*["UNAUTHENTICATED"] * 3, "OK"]
    assert token[:-1] not in json.dumps(server.log())


def test_the_token_stays_across_restarts_and_goes_in_clear_text_only_when_told_to(serve, stack):
    token = serve(host="0.0.0.0").token_file.read_text()
    stack.close()
    address = serve(host="0.0.0.0").address
    with pytest.raises(InputError, match="clear text"):
        Client(address, token)
    assert searches_seen_by(address.replace("0.0.0.0", "localhost"), token) == []
    Client(address, token, allow_clear_text_token=True).close()


def test_loopback_is_recognised_without_asking_a_name_server():
    assert all(
        loopback_endpoints(host, 1) for host in ["127.0.0.1", "127.8.9.10", "::1", "[::1]", "LocalHost"]
    )
    others = ["0.0.0.0", "::", "", "localhost.invalid", "127.0.0.1.invalid"]
    assert not any(loopback_endpoints(host, 1) for host in others)


@pytest.mark.parametrize("token", ["", "short", "sixteen letters and spaces", "é" * 20])
def test_an_unfit_token_is_refused_and_not_quoted(serve, token):
    with pytest.raises(InputError, match=r"^token: give 16 to 4096 ASCII characters, without spaces$"):
        serve(token)


@pytest.mark.parametrize(
    "address", ["", "localhost", "http://localhost:1", "localhost:port", "me@localhost:1"]
)
def test_a_malformed_address_is_refused(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        Client(address)


def test_tls_admits_only_clients_that_trust_the_server(serve, tmp_path):
    ours, other = certificate(tmp_path, "server"), certificate(tmp_path, "other")
    address = serve(TOKEN, **ours).address
    assert searches_seen_by(address, TOKEN, tls_ca=ours["tls_cert"]) == []
    for options in ({}, {"tls": True}, {"tls_ca": other["tls_cert"]}):
        with refused("UNAVAILABLE"):
            searches_seen_by(address, TOKEN, **options)


KEYS = {
    "RSA": lambda: rsa.generate_private_key(65537, 2048),
    "Ed25519": ed25519.Ed25519PrivateKey.generate,
    "Ed448": ed448.Ed448PrivateKey.generate,
} | {
    curve.name: lambda curve=curve: ec.generate_private_key(curve())
    for curve in (ec.SECP224R1, ec.SECP256R1, ec.SECP384R1, ec.SECP521R1, ec.SECP256K1, ec.BrainpoolP256R1)
}


def grpc_can_use(identity, authority):
    """Whether gRPC alone, with none of our checks, makes a mutual TLS connection."""
    key, chain, root = (path.read_bytes() for path in (identity["tls_key"], identity["tls_cert"], authority))
    server = grpc.server(ThreadPoolExecutor(1))
    try:
        port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([(key, chain)], root, True))
    except RuntimeError:
        return False
    server.start()
    credentials = grpc.ssl_channel_credentials(root, key, chain)
    with grpc.secure_channel(f"127.0.0.1:{port}", credentials) as channel:
        code = channel.unary_unary("/no/Method").future(b"").code()
    server.stop(None).wait()
    return code == grpc.StatusCode.UNIMPLEMENTED


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("role", ["own", "authority"])
def test_a_certificate_is_refused_exactly_if_grpc_cannot_use_it(tmp_path, kind, role):
    signer = certificate(tmp_path, "signer", KEYS[kind]() if role == "authority" else None)
    own = certificate(tmp_path, "own", KEYS[kind]() if role == "own" else None, signer)
    if grpc_can_use(own, signer["tls_cert"]):
        assert read_identity(own["tls_cert"], own["tls_key"])
        assert read_authorities(signer["tls_cert"])
        return
    with pytest.raises(InputError, match="P-256"):
        Client(**own, tls_ca=signer["tls_cert"])
    with pytest.raises(InputError, match="P-256"):
        Access(ServerSettings(**own, tls_client_ca=signer["tls_cert"]), None)


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_describes_every_service_that_it_lists(server, version):
    request, response = reflection_pb2.ServerReflectionRequest, reflection_pb2.ServerReflectionResponse
    ask = server.channel().stream_stream(
        f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo",
        request.SerializeToString,
        response.FromString,
    )
    (listing,) = ask(iter([request(list_services="")]))
    names = [service.name for service in listing.list_services_response.service]
    assert {"evowalk.v1.OptimizerService", "grpc.reflection.v1.ServerReflection"} <= set(names)
    described = ask(request(file_containing_symbol=name) for name in names)
    assert [each.HasField("file_descriptor_response") for each in described] == [True] * len(names)


def test_mutual_tls_admits_only_clients_that_the_server_trusts(serve, tmp_path):
    ours, friend, stranger = (certificate(tmp_path, name) for name in ("server", "friend", "stranger"))
    address = serve(**ours, tls_client_ca=friend["tls_cert"]).address
    assert searches_seen_by(address, tls_ca=ours["tls_cert"], **friend) == []
    for identity in ({}, stranger):
        with refused("UNAVAILABLE"):
            searches_seen_by(address, tls_ca=ours["tls_cert"], **identity)


def test_incomplete_tls_settings_never_fall_back_to_clear_text(serve, tmp_path):
    ours, other = certificate(tmp_path, "server"), certificate(tmp_path, "other")
    for settings in (
        {"tls_cert": ours["tls_cert"]},
        {"tls_key": ours["tls_key"]},
        {"tls_client_ca": other["tls_cert"]},
        ours | {"tls_key": other["tls_key"]},
        ours | {"tls_key": tmp_path / "missing"},
        ours | {"tls_client_ca": other["tls_key"]},
    ):
        with pytest.raises(InputError):
            serve(**settings)
