"""Encodes frames as a GIF. Few pixels change from one frame to the next, so only those are worked on.

Pillow's own `save_all` would hold every frame in memory.
"""

from collections.abc import Iterable, Iterator
from itertools import count, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import GifImagePlugin, Image

from ...core.errors import InputError
from . import Frame

# Red, green and blue in the three low bytes of each number.
Colours: TypeAlias = NDArray[np.uint32]
# Where a frame differs from the one before, counted along the rows, and its colours there.
Change: TypeAlias = tuple[NDArray[Any], Colours]

_UNCHANGED = 255
# A scene's frames share a palette, and wait in memory until it is known.
_SCENE_PIXELS, _SAMPLED_PIXELS = 4_000_000, 16_000
_MAX_CENTISECONDS = 2**16 - 1


def gif_parts(frames: Iterable[Frame], fps: float) -> Iterator[bytes]:
    """Yield the bytes of each frame. The file is these, or the first so many, and then `b";"`."""
    ends = (round(100 * number / fps) for number in count())
    delays = (10 * min(end - start, _MAX_CENTISECONDS) for start, end in pairwise(ends))
    for number, (shape, changes) in enumerate(_scenes(frames)):
        palette, index_of = _palette(np.concatenate([colours for _, colours in changes]))
        screen, header = np.full(shape[0] * shape[1], _UNCHANGED, np.uint8), number == 0
        for places, colours in changes:
            indices = index_of[colours]
            shows = indices != screen[places]
            screen[places] = indices
            patch, corner = _patch(places[shows], indices[shows], shape[1])
            patch.putpalette(palette)
            parts = GifImagePlugin.getheader(patch, info={"loop": 0})[0] if header else []
            options = {"transparency": _UNCHANGED, "disposal": 1, "include_color_table": number > 0}
            yield b"".join(parts + GifImagePlugin.getdata(patch, corner, duration=next(delays), **options))
            header = False


def _scenes(frames: Iterable[Frame]) -> Iterator[tuple[tuple[int, ...], list[Change]]]:
    """Yield the frames' shape, and runs of their changes. Each run starts with a whole frame."""
    changes: list[Change] = []
    shape, before, held = None, np.empty(0, np.uint8), 0
    for frame in frames:
        if frame.shape != (shape := shape or frame.shape):
            raise InputError("draw", f"return pictures of one size, not {shape} and then {frame.shape}")
        before = before if changes else ~frame.ravel()
        places = np.flatnonzero(frame.ravel() != before) // 3
        places = places[np.diff(places, prepend=-1) > 0]
        before[:] = frame.ravel()
        red, green, blue = frame.reshape(-1, 3).take(places, axis=0).T.astype(np.uint32)
        changes.append((places, red | green << 8 | blue << 16))
        held += len(places)
        if held > _SCENE_PIXELS:
            yield shape, changes
            changes, held = [], 0
    if shape and changes:
        yield shape, changes


def _palette(colours: Colours) -> tuple[bytes, NDArray[np.uint8]]:
    """Return 256 colours, and a table from each of `colours` to the place of the nearest."""
    index_of = np.zeros(2**24, np.uint8)
    index_of[colours] = 1
    distinct = np.flatnonzero(index_of.view(bool)).astype(np.uint32)
    # The first half makes common colours exact, and the second leaves no rare one far off.
    common = _quantized(colours, 128, Image.Quantize.MEDIANCUT)
    chosen = np.concatenate([common, _quantized(distinct, 127, Image.Quantize.MAXCOVERAGE)])
    # Among a photograph's many colours, those that differ only in their lowest bits are looked up as one.
    alike = distinct if len(distinct) < _SAMPLED_PIXELS else distinct & 0xFCFCFC | 0x020202
    sought, places = np.unique(alike, return_inverse=True)
    points = chosen.astype(np.float32)
    nearest = [
        ((points**2).sum(axis=1) - part @ (2 * points.T)).argmin(axis=1)
        for part in np.array_split(_rgb(sought), len(sought) // 256 + 1)
    ]
    index_of[distinct] = np.concatenate(nearest)[places]
    return chosen.tobytes().ljust(3 * 256, b"\0"), index_of


def _quantized(colours: Colours, most: int, method: Image.Quantize) -> NDArray[np.uint8]:
    sample = np.random.default_rng(0).choice(colours, min(len(colours), _SAMPLED_PIXELS), replace=False)
    palette = Image.fromarray(_rgb(sample)[None]).quantize(most, method).getpalette()
    return np.array(palette, np.uint8).reshape(-1, 3)[:most]


def _rgb(colours: NDArray[Any]) -> NDArray[np.uint8]:
    return colours.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3]


def _patch(
    places: NDArray[Any], indices: NDArray[np.uint8], width: int
) -> tuple[Image.Image, tuple[int, int]]:
    """Return the least rectangle that holds some pixels, and its top left corner."""
    if not len(places):
        return Image.new("L", (1, 1), _UNCHANGED), (0, 0)
    rows, columns = np.divmod(places, width)
    left, top = int(columns.min()), int(rows[0])
    pixels = np.full((rows[-1] - top + 1, columns.max() - left + 1), _UNCHANGED, np.uint8)
    pixels[rows - top, columns - left] = indices
    return Image.fromarray(pixels), (left, top)
