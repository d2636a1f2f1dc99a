"""An episode of an evolved policy in any Gymnasium environment."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import EvowalkError, TaskError
from ...core.global_generators import seeded_global_generators
from ...core.lazy import deferred
from ..export import POLICY_FILES
from ..rendering import Frame, NoPictureError
from ..replay import Replay, numbered, shown_steps
from ..traces import Trace, shared_trace
from .spec import GymSpec

_episode_figure = deferred("evowalk.envs.gym_task.figure:episode_figure")
_FALLBACK_FPS = 30


class GymReplay(Replay):
    """The episode that starts from `reset(seed=seed)`, run in this process. Its fitness is its return."""

    network_files: ClassVar = POLICY_FILES

    def __init__(self, task: GymSpec, genome: FloatArray, seed: int) -> None:
        # An environment may pass its seed to NumPy's global generator, which takes 32 bits.
        self.task, self._seed = task, seed % 2**32
        self._policy = task.make_policy(genome)
        with self._environment() as env:
            fps = env.metadata.get("render_fps") or _FALLBACK_FPS
            self._can_render = "rgb_array" in env.metadata.get("render_modes", ())
            steps = list(self._play(env, env.reset(seed=self._seed)[0]))
        observations, actions, hidden, rewards = map(np.array, zip(*steps, strict=True))
        self._steps = observations, actions, hidden, rewards
        columns = {
            "step": np.arange(1, len(steps) + 1),
            **numbered("observation", observations),
            **numbered("action", actions),
            "reward": rewards,
        }
        super().__init__(rewards.sum(), columns, fps=fps)

    def traces(self) -> dict[str, Trace]:
        """Return the observations, the actions, the hidden neurons and the rewards so far."""
        observations, actions, hidden, rewards = self._steps
        found = shared_trace("observation", np.vstack([observations, self._last_observation]))
        found |= shared_trace("action", np.vstack([actions, np.full(actions.shape[1], np.nan)]))
        if hidden.size:
            states, outputs = np.pad(hidden[:, :, 0], [(1, 0), (0, 0), (0, 0)]).swapaxes(0, 1)
            names = [f"hidden_{number}" for number in range(1, states.shape[1] + 1)]
            found |= shared_trace("neuron_state", states, names)
            found |= shared_trace("neuron_output", outputs, names)
        return found | shared_trace("total_reward", np.append(0.0, rewards.cumsum()))

    def figure(self) -> Any:
        """Return observations, actions and return over the steps."""
        return _episode_figure(self.table(), f"{self.task.env_id}, return {self.fitness:.6g}")

    def frames(self, stride: int = 1) -> Generator[Frame, None, None]:
        """Play the episode again, and yield the environment's own pictures."""
        if not self._can_render:
            raise NoPictureError(
                f"{self.task.env_id} has no 'rgb_array' render mode; write a figure or a .csv"
            )
        shown = set(shown_steps(self.steps, stride))
        with self._environment(render_mode="rgb_array") as env:
            observation, _ = env.reset(seed=self._seed)
            yield np.array(env.render(), dtype=np.uint8)
            for step, _ in enumerate(self._play(env, observation), 1):
                if step in shown:
                    yield np.array(env.render(), dtype=np.uint8)

    def _write_network(self, path: Path) -> None:
        self._policy.save(path)

    def _play(self, env: gym.Env[Any, Any], observation: Any) -> Iterator[tuple[Any, ...]]:
        self._policy.reset()
        terminated = truncated = False
        while not (terminated or truncated):
            action = self._policy(observation)
            # Copied first, since a step may change either in place.
            recorded = gym.spaces.flatten(env.observation_space, observation), np.array(action).ravel()
            observation, reward, terminated, truncated, _ = env.step(action)
            yield *recorded, np.array(self._policy.hidden), float(reward)
        self._last_observation: Any = gym.spaces.flatten(env.observation_space, observation)

    @contextmanager
    def _environment(self, **options: Any) -> Iterator[gym.Env[Any, Any]]:
        try:
            with seeded_global_generators(self._seed), self.task.make_env(**options) as env:
                yield env
        except EvowalkError:
            raise
        except Exception as error:
            raise TaskError(f"the environment {self.task.env_id} failed in the replay: {error!r}") from error
