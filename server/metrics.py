"""The server's Prometheus metrics."""

from collections.abc import Callable

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    start_http_server,
)

from ..core.errors import InputError


class Metrics:
    """One server's counters. They cost little, so they are kept whether or not anyone reads them."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._calls = Counter("evowalk_calls", "Calls ended.", ["method", "code"], registry=self._registry)
        self._seconds = Histogram(
            "evowalk_call_seconds", "Length of calls.", ["method"], registry=self._registry
        )
        self.evaluations = Counter("evowalk_evaluations", "Fitness calls made.", registry=self._registry)
        self.failures = Counter(
            "evowalk_failures",
            "Stored jobs, and rows of studies, that failed.",
            ["of"],
            registry=self._registry,
        )
        for failed in ("search", "study", "row"):
            self.failures.labels(failed)

    def count_call(self, method: str, code: str, seconds: float) -> None:
        """Record a call that has ended."""
        self._calls.labels(method, code).inc()
        self._seconds.labels(method).observe(seconds)

    def gauge(self, name: str, description: str, read: Callable[[], float]) -> None:
        """Report what `read` returns at each scrape."""
        Gauge(f"evowalk_{name}", description, registry=self._registry).set_function(read)

    def publish(self, host: str, port: int) -> int:
        """Serve the metrics over HTTP until the process ends, and return the port."""
        try:
            server, _ = start_http_server(port, host, self._registry)
        except OSError as error:
            reason = f"cannot listen on {host}:{port} ({error.strerror}); choose another port"
            raise InputError("metrics_port", reason) from None
        return server.server_port
