"""A gRPC channel that sends the token. For the account's own local server, it finds the token itself."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from operator import methodcaller
from typing import Any

import grpc

from ..core.errors import InputError
from .security import Endpoint, checked_token, host_and_port, own_token_file, private_token

_OPTIONS = {
    # Notice a server that has vanished during a quiet stream.
    "grpc.keepalive_time_ms": 30_000,
    "grpc.keepalive_timeout_ms": 30_000,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.initial_reconnect_backoff_ms": 200,
    "grpc.max_reconnect_backoff_ms": 1000,
    # Otherwise a new client would inherit another's wait after a failed connection.
    "grpc.use_local_subchannel_pool": 1,
}


class Channel:
    """Used by stubs in place of a `grpc.Channel`.

    A token that was found goes only over a new connection to the very address that its server holds. An
    older connection, or another meaning of "localhost", might lead to another account's program.
    """

    def __init__(
        self, address: str, loopback: list[Endpoint], token: str | None, tls: grpc.ChannelCredentials | None
    ) -> None:
        self._address, self._tls = address, tls
        self._searched = loopback if token is None else []
        # A proxy from the environment would take what is meant for loopback off this machine.
        self._options: dict[str, Any] = _OPTIONS | {"grpc.enable_http_proxy": int(not loopback)}
        self._routes = [self._route(address, None if token is None else checked_token(token))]
        self.find_token()

    @property
    def token(self) -> str | None:
        """The token that the next call will send."""
        return self._routes[-1][1]

    def find_token(self) -> None:
        """Switch to the token that the account's own server has left, if it is a new one."""
        for at in self._searched:
            with suppress(InputError):
                if (token := private_token(own_token_file(at))) != self.token:
                    # Other threads may still have calls on the earlier routes.
                    self._routes.append(self._route(host_and_port(*at), token))
                return

    def close(self) -> None:
        """End every call in progress."""
        for channel, _ in self._routes:
            channel.close()

    def __getattr__(self, kind: str) -> Callable[..., Any]:
        """Provide `unary_unary` and the like. Their methods use the newest channel and token at each call."""
        if not kind.startswith(("unary_", "stream_")):
            raise AttributeError(kind)
        return lambda name, **how: partial(self._invoke, cache(methodcaller(kind, name, **how)))

    def _invoke(self, method_of: Callable[[grpc.Channel], Any], request: Any, **options: Any) -> Any:
        channel, token = self._routes[-1]
        metadata = [("authorization", f"Bearer {token}")] if token else None
        return method_of(channel)(request, metadata=metadata, **options)

    def _route(self, address: str, token: str | None) -> tuple[grpc.Channel, str | None]:
        # The scheme keeps a host that is called "unix" from being taken for one.
        target, options = f"dns:///{address}", [*self._options.items()]
        if self._tls is None:
            return grpc.insecure_channel(target, options), token
        if address != self._address:
            options.append(("grpc.ssl_target_name_override", self._address))
        return grpc.secure_channel(target, self._tls, options), token
