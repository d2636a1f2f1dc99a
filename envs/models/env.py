"""What `gym.make` and `gym.make_vec` return for a model."""

from copy import deepcopy
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode

from ...core.arrays import BoolArray, FloatArray, as_floats
from ...core.errors import InputError, TaskError
from ...core.limits import MAX_INTEGER
from ..env_base import Info, Observation, TimeLimitedEnv, check_options
from ..rendering import Frame
from ..vector_base import NativeVectorEnv
from .program import Program, program_of
from .rng import streams
from .state import State

# As good as unbounded, and fit for the checker and for `sample`.
_HUGE = float(np.finfo(np.float32).max)


class _Bodies:
    """Some environments' states. Once seeded, each plays the episodes of an evaluation with that seed."""

    def __init__(self, program: Program, count: int) -> None:
        self.program, self._dtype = program, _observation_space(program).dtype
        self.rows = np.zeros((count, program.rows))
        self.seeds = np.random.default_rng().integers(MAX_INTEGER, size=count)
        self.episodes = np.zeros(count, int)
        self._at = {name: slice(place.start, place.stop) for name, place in program.places.items()}

    def seed(self, index: int, seed: int) -> None:
        self.seeds[index], self.episodes[index] = int(seed) % 2**63, 0

    def reset(self, mask: BoolArray) -> None:
        fresh = np.zeros((np.count_nonzero(mask), self.program.rows))
        fresh[:, self._at["_parameters"]] = self.program.middle_parameters
        fresh[:, self._at["rng"]] = streams(self.seeds[mask], self.episodes[mask])
        self.program.run("reset_environment", fresh)
        self.rows[mask] = fresh
        self.episodes += mask

    def step(self, actions: FloatArray, resting: Any) -> tuple[FloatArray, BoolArray]:
        """Step all but the resting ones. Return the rewards and the terminations."""
        rows, at = self.rows, self._at
        rows[:, at["_action"]], rows[:, at["_is_resting"].start] = actions.reshape(len(rows), -1), resting
        self.program.run("step_environment", self.rows)
        if (refused := rows[:, at["_is_refused"].start] > 0).any():
            raise self._refusal(actions[refused][0])
        return rows[:, at["_total"].start].copy(), rows[:, at["_done"].start] > 0

    def step_one(self, action: Any) -> tuple[Any, float, bool]:
        """Step the only one, with as few calls as can be. Return its observation, reward and termination."""
        place, observation, flags = self._views
        if (numbers := as_floats(action, "action")).size != len(place):
            raise self._refusal(action)
        place[:] = numbers.ravel()
        self.program.run("step_environment", self.rows)
        reward, has_ended, is_refused = flags.tolist()
        if is_refused:
            raise self._refusal(action)
        return observation.astype(self._dtype), reward, has_ended > 0

    def observations(self) -> Any:
        return self.rows[:, self._at["_observation"]].astype(self._dtype)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_views"}

    @cached_property
    def _views(self) -> tuple[FloatArray, ...]:
        at, row = self._at, self.rows[0]
        return row[at["_action"]], row[at["_observation"]], row[at["_total"].start : at["_is_refused"].stop]

    def _refusal(self, action: Any) -> InputError:
        declared = self.program.declared
        if declared.bounds.is_discrete:
            return InputError("action", f"give one of {declared.actions}, not {np.asarray(action).tolist()}")
        return InputError("action", f"give finite numbers in shape {declared.actions.shape}")


class ModelEnv(TimeLimitedEnv, gym.Env[Any, Any]):
    """A model as an environment. The other arguments are its constants.

    Attributes:
        model: The model, with those constants.
    """

    # Gymnasium adds a window of its own for the mode 'human'.
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self, model: Any, render_mode: str | None = None, max_episode_steps: int | None = None, **fields: Any
    ) -> None:
        self.model, self.render_mode, self._elapsed = model.parse(fields), render_mode, 0
        self._set_limit(self.model.steps, "steps" in fields, max_episode_steps)
        self.metadata, self._bodies = _metadata(self.model, render_mode), _Bodies(program_of(self.model), 1)
        self.observation_space, self.action_space = _spaces(self._bodies.program)

    @property
    def state(self) -> State:
        """The model's state. Changing it changes the environment."""
        return State(self._bodies.program.places, self._bodies.rows[0])

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """Start an episode."""
        check_options(options)
        super().reset(seed=seed)
        if seed is not None:
            self._bodies.seed(0, seed)
        self._bodies.reset(np.ones(1, np.bool_))
        self._elapsed = 0
        return self._bodies.observations()[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        """Advance by one step. A Box's action is clipped to its bounds."""
        observation, reward, has_ended = self._bodies.step_one(action)
        self._elapsed += 1
        return observation, reward, has_ended, self._elapsed >= self.limit, {}

    def render(self) -> Any:
        """Return the model's picture of the present state."""
        return self.render_mode and self._bodies.program.draw(self._bodies.rows[0])


class ModelVectorEnv(NativeVectorEnv):
    """Many `ModelEnv`s in one compiled loop. The other arguments are the model's constants."""

    def __init__(
        self,
        model: Any,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **fields: Any,
    ) -> None:
        self.model = model.parse(fields)
        self._set_limit(self.model.steps, "steps" in fields, max_episode_steps)
        metadata, program = _metadata(self.model, render_mode), program_of(self.model)
        super().__init__(num_envs, _spaces(program), autoreset_mode, render_mode)
        self._bodies, self._is_seeded = _Bodies(program, self.num_envs), False
        self.metadata |= metadata

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Observation, Info]:
        """Start new episodes: in all environments, or in those of `options["reset_mask"]`."""
        self._is_seeded = seed is not None
        return super().reset(seed=seed, options=options)

    def _restart(self, mask: BoolArray) -> None:
        if self._is_seeded:
            for index, seed in enumerate(self._rngs):
                if seed is not None:
                    self._bodies.seed(index, seed)
            self._rngs, self._is_seeded = [None] * self.num_envs, False
        self._bodies.reset(mask)

    def _observe(self) -> tuple[Observation, Info]:
        return self._bodies.observations(), {}

    def _advance(self, actions: FloatArray) -> tuple[Observation, Info, FloatArray]:
        # The model need not know how to go on from an episode that has ended.
        rewards, self.terminated = self._bodies.step(actions, False if self._ended is None else self._ended)
        return *self._observe(), rewards

    def _frame(self, index: int) -> Frame:
        return self._bodies.program.draw(self._bodies.rows[index])


def _observation_space(program: Program) -> Box:
    space = program.model.observations or Box(-_HUGE, _HUGE, (program.inputs,), np.float64)
    if not (isinstance(space, Box) and space.shape == (program.inputs,)):
        wanted = f"a Box of shape ({program.inputs},), as `observe` returns"
        raise TaskError(f"in the model {type(program.model).__name__}, `observations` must be {wanted}")
    return space


def _spaces(program: Program) -> tuple[Any, Any]:
    # A space holds a generator, which environments must not share.
    return deepcopy(_observation_space(program)), deepcopy(program.declared.actions)


def _metadata(model: Any, render_mode: str | None) -> dict[str, Any]:
    modes = ["rgb_array"] if hasattr(model, "draw") else []
    if render_mode not in (None, *modes):
        remedy = "give 'human' or 'rgb_array'" if modes else "give the model a method `draw`"
        raise InputError("render_mode", f"there is no {render_mode!r}; {remedy}")
    return {"render_modes": modes, "render_fps": model.fps}
