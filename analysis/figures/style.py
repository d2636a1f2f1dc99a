"""Making and saving a figure. The look stands in `envs`, whose replays have figures too."""

from ...envs.rendering.style import FORMATS, new_figure, save_figure

__all__ = ["FORMATS", "new_figure", "save_figure"]
