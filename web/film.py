"""Turns a replay's own pictures into frames that `episode.js` plays in step with the charts."""

import io
import math
import time
from base64 import b64encode
from contextlib import closing
from itertools import islice
from typing import Any

from PIL import Image

from ..envs.rendering import Frame
from ..envs.replay import Replay

_MAX_FRAMES, _MAX_FPS, _MAX_PIXELS = 400, 25, 640


def film_of(replay: Replay, last: int, seconds: float) -> dict[str, Any]:
    """Return evenly spaced frames up to a row, as many as can be drawn in about so many seconds.

    Raises:
        NoPictureError: The task draws none.
    """
    with closing(replay.frames()) as frames:
        _encoded(next(frames))  # The first may load a library.
        start = time.process_time()
        for frame in islice(frames, 1):
            _encoded(frame)
        cost = max(time.process_time() - start, 1e-6)
    finest = max(math.ceil(last / _MAX_FRAMES), math.ceil(replay.fps / _MAX_FPS), 1)
    stride = max(finest, min(math.ceil(last * cost / seconds), last))
    with closing(replay.frames(stride)) as frames:
        drawn = [*map(_encoded, islice(frames, math.ceil(last / stride) + 1))]
    return {"frames": drawn, "stride": stride, "last": last, "is_coarse": stride > finest}


def _encoded(frame: Frame) -> str:
    image, file = Image.fromarray(frame), io.BytesIO()
    image.thumbnail((_MAX_PIXELS, _MAX_PIXELS), Image.Resampling.BOX)
    image.save(file, "jpeg", quality=85, subsampling=0)
    return "data:image/jpeg;base64," + b64encode(file.getvalue()).decode()
