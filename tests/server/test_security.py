"""Tokens, TLS, and what a request may make the server do."""

import json
import stat
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from servers import Server, refused

from evowalk.client.client import Client
from evowalk.client.security import is_loopback
from evowalk.core.errors import InputError
from evowalk.v1 import optimizer_service_pb2 as pb

TOKEN = "correct-horse-battery"


def searches_seen_by(*arguments, **options):
    with Client(*arguments, **options) as client:
        return list(client.list_searches())


def self_signed(folder, name):
    """Write a certificate for 127.0.0.1 that is its own authority, and its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject, now, day = x509.Name.from_rfc4514_string(f"CN={name}"), datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), True)
        .sign(key, hashes.SHA256())
    )
    pem, files = (
        serialization.Encoding.PEM,
        {"tls_cert": folder / f"{name}.pem", "tls_key": folder / f"{name}.key"},
    )
    files["tls_cert"].write_bytes(certificate.public_bytes(pem))
    files["tls_key"].write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return files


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
    assert all(map(is_loopback, ["127.0.0.1", "127.8.9.10", "::1", "[::1]", "LocalHost"]))
    assert not any(map(is_loopback, ["0.0.0.0", "::", "", "localhost.invalid", "127.0.0.1.invalid"]))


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
    ours, other = self_signed(tmp_path, "server"), self_signed(tmp_path, "other")
    address = serve(TOKEN, **ours).address
    assert searches_seen_by(address, TOKEN, tls_ca=ours["tls_cert"]) == []
    for options in ({}, {"tls": True}, {"tls_ca": other["tls_cert"]}):
        with refused("UNAVAILABLE"):
            searches_seen_by(address, TOKEN, **options)


def test_mutual_tls_admits_only_clients_that_the_server_trusts(serve, tmp_path):
    ours, friend, stranger = (self_signed(tmp_path, name) for name in ("server", "friend", "stranger"))
    address = serve(**ours, tls_client_ca=friend["tls_cert"]).address
    assert searches_seen_by(address, tls_ca=ours["tls_cert"], **friend) == []
    for identity in ({}, stranger):
        with refused("UNAVAILABLE"):
            searches_seen_by(address, tls_ca=ours["tls_cert"], **identity)


def test_incomplete_tls_settings_never_fall_back_to_clear_text(serve, tmp_path):
    ours, other = self_signed(tmp_path, "server"), self_signed(tmp_path, "other")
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
