"""What `gym.make` and `gym.make_vec` return for a model."""

from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode

from ...core.arrays import BoolArray, FloatArray, as_floats
from ...core.errors import InputError, TaskError
from ...core.limits import MAX_INTEGER
from ..env_base import Info, Observation, TimeLimitedEnv, check_options
from ..rendering import Frame
from ..vector_base import NativeVectorEnv
from .episodes import LEAVE, RESET, STEP, advance
from .program import Program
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
        fresh[:, self._at["_parameters"]] = self.program.declared.middle_genes
        fresh[:, self._at["rng"]] = streams(self.seeds[mask], self.episodes[mask])
        self.program.run(advance, fresh, np.full(len(fresh), RESET, np.int8))
        self.rows[mask] = fresh
        self.episodes += mask

    def step(self, actions: FloatArray, orders: Any) -> tuple[FloatArray, BoolArray]:
        """Return the rewards and the terminations."""
        declared = self.program.declared
        if isinstance(declared.actions, Discrete):
            is_valid = np.minimum(np.maximum(np.floor(actions), declared.low), declared.high) == actions
            if not is_valid.all():
                raise InputError("action", f"give one of {declared.actions}, not {actions[~is_valid][0]:g}")
        self.rows[:, self._at["_action"]] = actions.reshape(len(self.rows), -1)
        self.program.run(advance, self.rows, orders)
        return self.rows[:, self._at["_total"].start].copy(), self.rows[:, self._at["_done"].start] > 0

    def observations(self) -> Any:
        return self.rows[:, self._at["_observation"]].astype(self._dtype)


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
        self.metadata, self._bodies = _metadata(self.model, render_mode), _Bodies(Program(self.model), 1)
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
        numbers = as_floats(action, "action")
        if numbers.size != len(self._bodies.program.declared.low) or not np.isfinite(numbers).all():
            raise InputError("action", f"give finite numbers in shape {self.action_space.shape}")
        rewards, terminations = self._bodies.step(numbers.ravel(), np.full(1, STEP, np.int8))
        self._elapsed += 1
        seen = self._bodies.observations()[0]
        return seen, float(rewards[0]), bool(terminations[0]), self._elapsed >= self.limit, {}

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
        metadata, program = _metadata(self.model, render_mode), Program(self.model)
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
        orders = np.full(self.num_envs, STEP, np.int8)
        if self._ended is not None:  # The model need not know how to go on from those.
            orders[self._ended] = LEAVE
        rewards, self.terminated = self._bodies.step(actions, orders)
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
