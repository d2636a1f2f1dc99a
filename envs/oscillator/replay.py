"""The oscillator's `Replay`: one free run as a table, a figure, a video or an exported network."""

from collections.abc import Generator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ...core.arrays import FloatArray
from ...core.lazy import deferred
from ..export import POLICY_FILES
from ..rendering import Frame
from ..replay import Replay, numbered, shown_steps
from ..winner import finite_measures
from .env import FPS, new_renderer
from .network import OscillatorPolicy, rhythm_measures, rollout
from .spec import OscillatorSpec

_figure = deferred("evowalk.envs.oscillator.figure")


class OscillatorReplay(Replay):
    """The network's outputs beside their targets, in the target's units, and each neuron's activity."""

    network_files: ClassVar = POLICY_FILES

    def __init__(self, task: OscillatorSpec, genome: FloatArray, seed: int) -> None:
        self.task, self._genome, self._run = task, genome, (run := rollout(genome, task))
        signals = {"target": run.target, "output": run.outputs}
        if task.target.outputs > 1:
            signals = numbered("target", run.target) | numbered("output", run.outputs)
        columns = {"step": np.arange(1, task.length + 1)} | signals | numbered("activity", run.activities)
        super().__init__(run.fitness, columns, fps=max(FPS, task.target.cycle / 2) if task.is_rhythm else FPS)

    def measures(self) -> dict[str, float]:
        """Return a rhythm's period and the target's, and what a constant scores."""
        return finite_measures(rhythm_measures(self.task, self._genome)) if self.task.is_rhythm else {}

    def figure(self) -> Any:
        """Return output, target and activities over the steps or, of a rhythm, the first and last cycles."""
        if self.task.is_rhythm:
            return _figure.rhythm_figure(self.task, self._genome)
        return _figure.oscillation_figure(
            self.table(), f"fitness {self.fitness:.4f}, RMSE {self._run.rmse:.4g}"
        )

    def frames(self, stride: int = 1) -> Generator[Frame, None, None]:
        """Yield the environment's pictures."""
        renderer = new_renderer(self.task, self.steps)
        for step in shown_steps(self.steps, stride):
            yield renderer.draw(self._run.activities[:step, : self.task.target.outputs])

    def _write_network(self, path: Path) -> None:
        OscillatorPolicy(self._genome, self.task).save(path)
