"""Streams frames through ffmpeg into an MP4 file, so that a long video needs no more memory."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

from imageio_ffmpeg import get_ffmpeg_exe

from ...core.errors import EvowalkError
from ...core.files import replacing
from . import VIDEO_FILES, Frame

# Most players need this pixel format, and it needs even sides.
_MP4 = ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-c:v", "libx264", "-preset", "veryfast", "-crf", "20"]
_MP4 += ["-pix_fmt", "yuv420p", "-movflags", "+faststart"]


def write_video(frames: Iterator[Frame], path: Path, fps: float) -> None:
    """Write one or more frames of equal size as an MP4."""
    first = next(frames)
    height, width, _ = first.shape
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", str(fps), "-i", "-"]
    with replacing(path, VIDEO_FILES[".mp4"]) as scratch, TemporaryFile("w+", errors="replace") as log:
        # The prefix keeps ffmpeg from taking a name with a colon for an address.
        command = [get_ffmpeg_exe(), "-y", "-loglevel", "error", *source, *_MP4, f"file:{scratch}"]
        # If ffmpeg stops reading, its status and log say why.
        with (
            suppress(BrokenPipeError),
            subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log) as process,
        ):
            assert process.stdin
            for frame in chain([first], frames):
                process.stdin.write(frame.tobytes())
        if process.wait():
            log.seek(0)
            raise EvowalkError(f"ffmpeg could not write the video: {log.read().strip()}")
