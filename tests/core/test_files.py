import os
import threading

import pytest

from evowalk import InputError
from evowalk.core.files import read_text, replacing


def test_a_pipe_is_held_to_the_size_limit_and_never_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    writer = threading.Thread(target=pipe.write_text, args=["0" * 200])
    writer.start()
    with pytest.raises(InputError, match="is it the right one"):
        read_text(pipe, max_bytes=100)
    writer.join()
    with pytest.raises(InputError, match="plain file"), replacing(pipe):
        pass
    assert pipe.is_fifo()


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    def write_half():
        with replacing(tmp_path / "result") as scratch:
            scratch.write_text("ha")
            raise OSError(28, "No space left on device")

    (tmp_path / "result").write_text("whole")
    with pytest.raises(InputError, match="No space left"):
        write_half()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("result", "whole")]


def test_a_file_is_on_the_disk_before_it_takes_the_name_and_stays_private(tmp_path, monkeypatch):
    path, seen, sync = tmp_path / "result", [], os.fsync
    path.write_text("old")
    path.chmod(0o600)
    monkeypatch.setattr(
        os, "fsync", lambda file: (seen.append((os.fstat(file).st_ino, path.read_text())), sync(file))
    )
    with replacing(path) as scratch:
        scratch.write_text("new")
    assert seen == [(path.stat().st_ino, "old"), (tmp_path.stat().st_ino, "new")]
    assert path.stat().st_mode & 0o777 == 0o600


def test_reading_a_small_file_asks_for_little_memory(tmp_path):
    (tmp_path / "small").write_text("3\n")
    assert read_text(tmp_path / "small", max_bytes=2**60) == "3\n"
