"""Streams frames through ffmpeg into a GIF or MP4 file, so that a long video needs no more memory."""

import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from imageio_ffmpeg import get_ffmpeg_exe

from ...core.errors import EvowalkError
from ...core.files import replacing
from . import VIDEO_FILES, Frame

# Most players need this pixel format, and it needs even sides.
_MP4 = ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-c:v", "libx264", "-preset", "veryfast", "-crf", "20"]
_MP4 += ["-pix_fmt", "yuv420p", "-movflags", "+faststart"]
_LOSSLESS = ["-c:v", "libx264rgb", "-preset", "ultrafast", "-qp", "0"]


def write_video(frames: Iterator[Frame], path: Path, fps: float) -> None:
    """Write one or more frames of equal size as a GIF or an MP4, as the suffix of `path` says."""
    first = next(frames)
    height, width, _ = first.shape
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", str(fps), "-i", "-"]
    with replacing(path, VIDEO_FILES[path.suffix.lower()]) as scratch, TemporaryDirectory() as folder:
        # The prefix keeps ffmpeg from taking a name with a colon for an address.
        target = f"file:{scratch}"
        if path.suffix.lower() == ".mp4":
            _ffmpeg([*source, *_MP4, target], chain([first], frames))
            return
        # One palette for the whole film lets each frame store only what changed. Finding it takes a pass.
        film, palette = f"{folder}/film.nut", f"{folder}/palette.png"
        _ffmpeg([*source, *_LOSSLESS, film], chain([first], frames))
        _ffmpeg(["-i", film, "-vf", "palettegen=128", palette])
        _ffmpeg(["-i", film, "-i", palette, "-lavfi", "paletteuse=dither=none", target])


def _ffmpeg(arguments: list[str], frames: Iterable[Frame] = ()) -> None:
    command = [get_ffmpeg_exe(), "-y", "-loglevel", "error", *arguments]
    with TemporaryFile("w+", errors="replace") as log:
        # If ffmpeg stops reading, its status and log say why.
        with (
            suppress(BrokenPipeError),
            subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log) as process,
        ):
            assert process.stdin
            for frame in frames:
                process.stdin.write(frame.tobytes())
        if process.wait():
            log.seek(0)
            raise EvowalkError(f"ffmpeg could not write the video: {log.read().strip()}")
