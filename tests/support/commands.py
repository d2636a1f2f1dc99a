"""Runs the command line in this process, which spares each test the imports of a new one."""

import logging
import signal
import sys
from unittest.mock import patch

import pytest

from evowalk.cli.main import main


def run_command(*arguments):
    """Return the exit code. The output goes to pytest's `capsys`."""
    notices = logging.getLogger("evowalk")
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    with (
        patch.object(sys, "argv", ["evowalk", *map(str, arguments)]),
        patch.object(notices, "handlers", []),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    notices.setLevel(logging.NOTSET)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    return ended.value.code
