"""A free run of an oscillator network."""

from collections.abc import Generator
from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ...core.lazy import deferred
from ..rendering import Frame, from_extra
from ..replay import Replay, numbered, shown_steps
from .episode import FPS, VIEW
from .network import rollout
from .spec import OscillatorSpec

_oscillation_figure = deferred("evowalk.envs.oscillator.figure:oscillation_figure")


class OscillatorReplay(Replay):
    """The network's output beside its target, both in the target's units, and each neuron's activity."""

    def __init__(self, task: OscillatorSpec, genome: FloatArray, seed: int) -> None:
        self.task, self._run = task, (run := rollout(genome, task))
        signals = {"step": np.arange(1, task.length + 1), "target": run.target, "output": run.outputs}
        super().__init__(run.fitness, signals | numbered("activity", run.activities), fps=FPS)

    def figure(self) -> Any:
        """Return output, target and activities over the steps."""
        return _oscillation_figure(self.table(), f"fitness {self.fitness:.4f}, RMSE {self._run.rmse:.4g}")

    def frames(self, stride: int = 1) -> Generator[Frame, None, None]:
        """Yield the environment's pictures."""
        view = from_extra(VIEW)(self.task.target.scaled(self.steps), "rgb_array")
        for step in shown_steps(self.steps, stride):
            yield view.frame(self._run.activities[:step, 0])
