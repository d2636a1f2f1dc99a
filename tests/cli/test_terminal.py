"""Commands on terminals that close, pipes with other encodings, and paths that must not be written."""

import os
import pty
import signal
import subprocess
import sys

import pytest
from commands import run_command

import evowalk

COMMAND = [sys.executable, "-m", "evowalk.cli"]


@pytest.mark.parametrize("out", [[], ["--out", "r.json"]])
def test_a_closed_terminal_loses_nothing(tmp_path, out):
    screen, terminal = pty.openpty()
    arguments = [*COMMAND, "search", "--max-seconds", "100", *out]
    with subprocess.Popen(
        arguments,
        cwd=tmp_path,
        stdout=terminal,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as command:
        os.close(terminal)
        shown = b""
        while b"generation" not in shown:
            shown += os.read(screen, 1000)
        os.close(screen)
        command.send_signal(signal.SIGHUP)
    (saved,) = tmp_path.iterdir()
    result = evowalk.Result.load(saved)
    assert (result.stop_reason, result.best_fitness > 0) == ("interrupted", True)


def test_redirected_help_needs_no_unicode_and_shows_the_common_options_first():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    text = subprocess.check_output([*COMMAND, "search", "--help"], env=environment).decode("cp1252")
    places = [
        text.index(words) for words in ("--seed", "--out", "With --task walker", "--neurons", "--elites")
    ]
    assert places == sorted(places)
    assert "gene of -1" in text


@pytest.mark.parametrize("out", ["q.toml", "link.json", "missing/r.json", ".", "r" * 300, "loop"])
def test_an_output_that_would_do_harm_or_fail_is_refused_before_the_search(
    tmp_path, monkeypatch, capsys, out
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "q.toml").write_text("max_seconds = 1000\n")
    (tmp_path / "link.json").symlink_to("q.toml")
    (tmp_path / "loop").symlink_to("loop")
    assert run_command("search", "q.toml", "--out", out) == 2
    assert "name another output" in capsys.readouterr().err
    assert (tmp_path / "q.toml").read_text() == "max_seconds = 1000\n"
