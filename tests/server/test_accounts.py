"""A server on loopback answers its own account, and no other."""

import logging
import os
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest
from certificates import certificate
from servers import EVOWALK, clean_environment, refused

from evowalk.client.client import Client
from evowalk.client.security import endpoint, host_and_port, own_token_file
from evowalk.core.errors import InputError
from evowalk.server.peer_account import can_tell_accounts, is_own_account

STRANGER = 54321
LIST = "/evowalk.v1.OptimizerService/ListSearches"
# It imports first, since the stranger may not be able to read the interpreter's files.
CALL_AS_STRANGER = f"""
import os, sys, grpc, grpc._channel
os.setgid({STRANGER}), os.setuid({STRANGER})
for address, method in zip(sys.argv[1::2], sys.argv[2::2]):
    with grpc.insecure_channel(address) as channel:
        print(channel.unary_unary(method).future(b"").code().name)
"""

needs_two_accounts = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="only root on Linux can act as a second account"
)


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def port_of(listening):
    return int(listening.address.rpartition(":")[2])


def searches_seen_by(*arguments, **options):
    with Client(*arguments, **options) as client:
        return list(client.list_searches())


@needs_two_accounts
def test_another_account_is_refused_and_named_in_the_log(serve, caplog):
    caplog.set_level(logging.INFO, "evowalk.server")
    listening = serve(host="localhost")
    hosts = ["127.0.0.1", "::ffff:127.0.0.1", "::1"] if has_ipv6() else ["127.0.0.1"]
    addresses = [host_and_port(host, port_of(listening)) for host in hosts]
    methods = [
        LIST,
        "/evowalk.v1.OptimizerService/RunGenetic",
        "/evowalk.v1.StudyService/ListStudies",
        "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    ]
    calls = [word for address in addresses for method in methods for word in (address, method)]
    health = [addresses[0], "/grpc.health.v1.Health/Check"]
    codes = subprocess.check_output([sys.executable, "-c", CALL_AS_STRANGER, *calls, *health], text=True)
    assert codes.split() == [*["UNAUTHENTICATED"] * (len(calls) // 2), "OK"]
    peers = [record.fields["peer"] for record in caplog.records if record.message == "call"]
    assert len(peers) == len(calls) // 2
    assert peers[0].startswith("ipv4:127.0.0.1:")

    assert listening.token_file is None
    for address in addresses:
        with grpc.insecure_channel(address) as channel:
            assert channel.unary_unary(LIST)(b"") == b""


@needs_two_accounts
def test_the_answer_follows_the_very_socket(stack):
    assert can_tell_accounts()
    listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]

    def connect(listener, account, port=0):
        os.seteuid(account)
        try:
            caller = stack.enter_context(socket.socket())
        finally:
            os.seteuid(0)
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        caller.bind(("127.0.0.1", port))
        caller.connect(listener.getsockname())
        return caller, stack.enter_context(listener.accept()[0])

    def is_ours(listener):
        return is_own_account(f"ipv4:127.0.0.1:{port}", [endpoint(*listener.getsockname())])

    ours, accepted = connect(listeners[0], 0)
    port = ours.getsockname()[1]
    theirs, _ = connect(listeners[1], STRANGER, port)
    assert [is_ours(each) for each in listeners] == [True, False]
    # The kernel reports a closed socket as root's.
    theirs.close()
    assert not is_ours(listeners[1])
    accepted.close()
    ours.recv(1)
    ours.close()
    connect(listeners[0], STRANGER, port)
    assert not is_ours(listeners[0])


@pytest.mark.parametrize("peer", ["", "unix:", "unix-abstract:x", "ipv4:127.0.0.1:99999", "ipv6:%5B::1%5D:1"])
def test_an_unknown_peer_is_a_stranger(peer):
    assert not is_own_account(peer, [endpoint("127.0.0.1", 1)])


@pytest.fixture
def elsewhere(monkeypatch, tmp_path):
    """As on macOS and Windows, which do not tell who is calling."""
    monkeypatch.setattr("evowalk.server.access.can_tell_accounts", lambda: False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))


@pytest.mark.usefixtures("elsewhere")
def test_elsewhere_our_client_finds_a_private_token_that_lasts_one_run(serve, stack):
    first = serve()
    token = first.token_file.read_text()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (first.token_file, first.token_file.parent)] == [
        0o600,
        0o700,
    ]
    with grpc.insecure_channel(first.address) as channel, refused("UNAUTHENTICATED"):
        channel.unary_unary(LIST)(b"")
    command = [*EVOWALK, "list", "--server", f"localhost:{port_of(first)}"]
    assert subprocess.check_output(command, env=clean_environment(), text=True) == "no searches or studies\n"

    with Client(first.address) as calling, Client(first.address) as streaming:
        search_id = calling.submit("walker", "ga", seed=0, max_generations=2)
        history = list(streaming.watch(search_id))
        stack.close()
        assert not first.token_file.exists()
        serve(port=port_of(first))
        assert len(list(calling.list_searches())) == 1
        assert list(streaming.watch(search_id)) == history
    with refused("UNAUTHENTICATED"):
        searches_seen_by(first.address, token)


@pytest.mark.usefixtures("elsewhere")
def test_elsewhere_tls_still_checks_the_name_that_was_asked_for(serve, tmp_path):
    ours = certificate(tmp_path, "server", host="localhost")
    listening = serve(**ours)
    assert searches_seen_by(f"localhost:{port_of(listening)}", tls_ca=ours["tls_cert"]) == []
    with refused("UNAVAILABLE"):
        searches_seen_by(listening.address, tls_ca=ours["tls_cert"])


class Impostor(grpc.GenericRpcHandler):
    """Another program at a port, which refuses every call and keeps the tokens that it is sent."""

    def __init__(self, address):
        self.tokens = []
        self._server = grpc.server(ThreadPoolExecutor(1), [self])
        self.port = self._server.add_insecure_port(address)
        self._server.start()

    def service(self, details):
        self.tokens += [value for name, value in details.invocation_metadata if name == "authorization"]
        return grpc.unary_unary_rpc_method_handler(
            lambda _, call: call.abort(grpc.StatusCode.UNAUTHENTICATED, "no")
        )

    def close(self):
        self._server.stop(None).wait()


@pytest.mark.skipif(not has_ipv6(), reason="this machine has no IPv6")
@pytest.mark.usefixtures("elsewhere")
def test_a_program_at_the_other_localhost_never_sees_the_token(serve):
    with closing(Impostor("[::1]:0")) as impostor, Client(f"localhost:{impostor.port}") as early:
        with refused("UNAUTHENTICATED"):
            list(early.list_searches())
        serve(host="localhost", port=impostor.port)
        assert list(early.list_searches()) == searches_seen_by(f"localhost:{impostor.port}") == []
        with refused("UNAUTHENTICATED"):
            searches_seen_by(f"[::1]:{impostor.port}")
    assert impostor.tokens == []


@pytest.mark.usefixtures("elsewhere")
def test_the_token_that_a_crash_leaves_is_of_no_use(serve):
    with closing(Impostor("127.0.0.1:0")) as impostor:
        left = own_token_file(endpoint("127.0.0.1", impostor.port))
        left.parent.mkdir()
        left.touch(0o600)
        left.write_text("left-by-the-last-run")
        with refused("UNAUTHENTICATED"):
            searches_seen_by(f"127.0.0.1:{impostor.port}")
    (stolen,) = impostor.tokens
    with refused("UNAUTHENTICATED"):
        searches_seen_by(serve(port=impostor.port).address, stolen.split()[1])


@pytest.mark.parametrize(
    "expose",
    [
        lambda file: file.chmod(0o640),
        lambda file: file.chmod(0o602),
        pytest.param(lambda file: os.chown(file, STRANGER, -1), marks=needs_two_accounts),
    ],
)
def test_a_token_of_ours_that_others_could_know_is_refused(serve, stack, expose):
    file = serve(host="0.0.0.0").token_file
    stack.close()
    expose(file)
    with pytest.raises(InputError, match="another account"):
        serve(host="0.0.0.0")
