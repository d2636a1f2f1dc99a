"""`Replay`: one recorded episode of any task, as a window, a video, a table or a figure."""

import csv
import io
import math
import os
import re
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core.display import data_frame, facts_html, picture_html, side_by_side, text_html
from ..core.errors import EvowalkError, InputError
from ..core.files import FileKind, check_output, replacing
from ..core.lazy import deferred
from .rendering import FIGURE_FILES, VIDEO_FILES, Frame, NoPictureError, from_extra
from .traces import Trace

_gif_parts = deferred("evowalk.envs.rendering.gif:gif_parts")
_panels = deferred("evowalk.envs.rendering.panels")
_style = deferred("evowalk.envs.rendering.style")

# Above these rates, steps are skipped.
_MAX_FPS, _MAX_GIF_FPS = 60, 25
_MIN_SPEED, _MAX_SPEED = 0.01, 10_000
# A notebook's animation is sped up to fit this length, but no more than this, and is then cut short.
_INLINE_SECONDS, _INLINE_SPEED, _INLINE_BYTES = 12, 4, 5_000_000
# How the tables of evowalk's own replays start. Any replay's table may replace one.
_KNOWN_TABLES = (
    rb"step,(time,x,velocity,angle,omega|target,output,activity_1|target_1,target_2|observation_1)\b"
)


def numbered(name: str, rows: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Return the columns of `rows` as `name_1`, `name_2` and so on."""
    return {f"{name}_{number}": column for number, column in enumerate(rows.T, 1)}


class Replay:
    """One episode of a controller. A task's `replay` returns one; subclass it for a `figure` of your own.

    Args:
        fitness: What the episode scored.
        columns: Its trajectory, as named columns of numbers with a row for each step.
        draw: Maps a row's index to its picture, `(height, width, 3)` bytes. Windows and videos need it.
        fps: The steps shown in a second, at a speed of 1.

    Attributes:
        steps: The episode's length.
        task: The task that it ran on.
        inputs: The files that it came from, which `save` never replaces.
        network_files: The further suffixes that `save` takes, in a subclass that has `_write_network`.
    """

    task: Any = None
    inputs: tuple[Path, ...] = ()
    network_files: ClassVar[dict[str, FileKind]] = {}

    def __init__(
        self,
        fitness: float,
        columns: Mapping[str, ArrayLike],
        *,
        draw: Callable[[int], ArrayLike] | None = None,
        fps: float = 30,
    ) -> None:
        self._columns = {name: np.asarray(column) for name, column in columns.items()}
        shapes = {column.shape if column.dtype.kind in "biuf" else () for column in self._columns.values()}
        if len(shapes) != 1 or len(shape := shapes.pop()) != 1 or not shape[0]:
            raise InputError("columns", "give one or more flat lists of numbers, all of one length")
        self.fitness, self.steps, self.fps, self._draw = float(fitness), shape[0], fps, draw

    def __repr__(self) -> str:
        return f"<Replay of {self.steps:,} steps: fitness {self.fitness:.6g}>"

    def _repr_html_(self) -> str:
        try:
            picture = self.animation_html()
        except EvowalkError as error:
            picture = _style.figure_html(self.figure(), "The episode") + text_html(f"No animation: {error}.")
        facts = {"fitness": self.fitness, "steps": f"{self.steps:,}"}
        return side_by_side(picture, facts_html(facts | self.measures()))

    def measures(self) -> dict[str, float]:
        """Return the task's named measures of this episode, if it gives any."""
        return {}

    def table(self) -> dict[str, NDArray[Any]]:
        """Return the trajectory as named columns of equal length."""
        return dict(self._columns)

    def traces(self) -> dict[str, Trace]:
        """Return the trajectory as `evowalk.record` gives it. By default, each column is a variable."""
        return {name: Trace(values) for name, values in self.table().items() if name not in ("step", "time")}

    def to_dataframe(self) -> Any:
        """Return the trajectory as a pandas DataFrame."""
        return data_frame(self.table())

    def figure(self) -> Any:
        """Return a Matplotlib figure of the trajectory."""
        return self._table_figure(self.table())

    def frames(self, stride: int = 1) -> Generator[Frame, None, None]:
        """Yield pictures of the start and of each `stride`-th step, and last of all the final one."""
        if self._draw is None:
            raise NoPictureError("this task draws no pictures; write a figure or a .csv")
        for row in shown_steps(self.steps - 1, stride):
            yield as_frame(self._draw(row))

    def check_output(self, path: Path) -> None:
        """Refuse a path that `save` could not write, or where it would replace what it must not."""
        kinds = self._file_kinds()
        if path.suffix.lower() not in kinds:
            raise InputError(str(path), f"the suffix chooses the format; end the name in {', '.join(kinds)}")
        check_output(path, kinds[path.suffix.lower()], self.inputs)

    def save(self, path: str | os.PathLike[str], *, speed: float = 1) -> None:
        """Write a video (.gif, .mp4), table (.csv) or figure (.png, .svg, .pdf).

        Where the task has them, it also writes the circuit (.ns) or the network (.json, .py).
        """
        self.check_output(Path(path))
        self._write(Path(path), speed)

    def show(self, *, speed: float = 1) -> None:
        """Play the episode in a window, until it ends or the user closes the window.

        Raises:
            NoPictureError: There is no screen, or the `box2d` extra is missing.
        """
        stride, fps = self._frame_rate(speed, _MAX_FPS)
        with closing(self.frames(stride)) as frames:
            from_extra("evowalk.envs.rendering.window:play")(frames, fps)

    def animation_html(self) -> str:
        """Return a short animation to embed in a page. Without pictures, raise `NoPictureError`."""
        speed = min(math.ceil(self.steps / self.fps / _INLINE_SECONDS), _INLINE_SPEED)
        stride, fps = self._frame_rate(speed, _MAX_GIF_FPS)
        film, shown = bytearray(), 0
        with closing(self.frames(stride)) as frames:
            for part in _gif_parts(islice(frames, math.ceil(_INLINE_SECONDS * fps) + 1), fps):
                film += part
                shown += 1
                if len(film) > _INLINE_BYTES:
                    break
        notes = [f"At {speed} times its speed."] * (speed > 1)
        if (last := (shown - 1) * stride) < self.steps - 1:
            notes.append(f"The first {last:,} steps; save() writes them all.")
        return picture_html(bytes(film) + b";", "gif", "The episode") + text_html(" ".join(notes))

    def _table_figure(self, columns: Mapping[str, NDArray[Any]]) -> Any:
        return _panels.table_figure(columns, f"fitness {self.fitness:.6g}")

    def _file_kinds(self) -> dict[str, FileKind]:
        headings = io.StringIO()
        csv.writer(headings, lineterminator="").writerow(self._columns)
        start = _KNOWN_TABLES + b"|" + re.escape(headings.getvalue().encode()) + rb"\r?\n"
        return self.network_files | VIDEO_FILES | {".csv": FileKind("a replay's table", start)} | FIGURE_FILES

    def _write(self, path: Path, speed: float) -> None:
        suffix = path.suffix.lower()
        if suffix in self.network_files:
            self._write_network(path)
        elif suffix in FIGURE_FILES:
            _style.save_figure(self.figure(), path)
        elif suffix == ".gif":
            stride, fps = self._frame_rate(speed, _MAX_GIF_FPS)
            with (
                closing(self.frames(stride)) as frames,
                replacing(path, VIDEO_FILES[suffix]) as scratch,
                scratch.open("wb") as file,
            ):
                file.writelines(_gif_parts(frames, fps))
                file.write(b";")
        elif suffix == ".mp4":
            stride, fps = self._frame_rate(speed, _MAX_FPS)
            with closing(self.frames(stride)) as frames:
                from_extra("evowalk.envs.rendering.video:write_video")(frames, path, fps)
        else:
            columns = self.table()
            with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file, lineterminator="\n")
                writer.writerow(columns)
                writer.writerows(zip(*columns.values(), strict=True))

    def _write_network(self, path: Path) -> None:
        raise NotImplementedError

    def _frame_rate(self, speed: float, max_fps: float) -> tuple[int, float]:
        """Return the steps from one frame to the next, and the frames in a second."""
        if not _MIN_SPEED <= speed <= _MAX_SPEED:
            raise InputError("speed", f"give a number from {_MIN_SPEED} to {_MAX_SPEED:,}, not {speed}")
        stride = math.ceil(self.fps * speed / max_fps)
        return stride, self.fps * speed / stride


def as_frame(drawn: ArrayLike) -> Frame:
    """Return what a user's `draw` gave, checked."""
    frame = np.asarray(drawn)
    if frame.dtype != np.uint8 or frame.shape[2:] != (3,):
        raise InputError("draw", f"return (height, width, 3) uint8, not {frame.shape} {frame.dtype}")
    return frame


def shown_steps(last: int, stride: int) -> list[int]:
    """Return each `stride`-th step from 0, and the last."""
    return [*range(0, last, stride), last]
