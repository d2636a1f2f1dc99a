"""The stages of an episode, as functions of its state. Each is traced and compiled, or run as it is."""

from typing import Any, NamedTuple

import numpy as np

from .actions import Actions
from .controller import Neurons
from .error_messages import wrong_result


class Episode(NamedTuple):
    """A model and its network. Without one, actions come from its method `control`, or from outside."""

    model: Any
    controller: Any
    wiring: Any
    actions: Actions
    strides: Any = None

    def count_inputs(self, s: Any) -> int:
        """Return the length of an observation."""
        return len(self._observation(s))

    def reset(self, s: Any) -> None:
        """Set the body's first state."""
        self.model.reset(s)

    def begin(self, s: Any) -> None:
        """Set the first state."""
        self.reset(s)
        self.prepare(s)
        if self.strides:
            self.strides.begin(s)

    def step(self, s: Any) -> Any:
        """Make a step, and return whether it was the last."""
        return self._stepped(s, self._action(s, self._observation(s)))

    def recorded_step(self, s: Any) -> Any:
        """Do as `step`, and keep the observation and the action in the state."""
        s._observation = observation = self._observation(s)
        s._action = action = self._action(s, observation)
        s._done = is_done = self._stepped(s, action)
        return is_done

    def watched_step(self, s: Any) -> Any:
        """Do as `step`, and count the strides."""
        before = self.strides.read(s)
        is_done = self.step(s)
        self.strides.count(s, before)
        return is_done

    def finish(self, s: Any) -> None:
        """Score the episode."""
        s._fitness = self._numbers("fitness", self.model.fitness(s, s._total), "a number", 1)[0]

    def reset_environment(self, s: Any) -> None:
        """Set the first state, and observe it."""
        self.begin(s)
        s._observation = self._observation(s)

    def step_environment(self, s: Any) -> None:
        """Take the action in the state, if it is valid. `_total` becomes that step's reward."""
        action = self.actions.clipped(s._action)
        is_valid = np.floor(action) == s._action if self.actions.is_discrete else np.isfinite(s._action)
        s._total, s._is_refused = 0.0, not is_valid.all()
        if not (s._is_refused or s._is_resting):
            s._done = self._outcome(s, action)
            s._observation = self._observation(s)

    def prepare(self, s: Any) -> None:
        """Get the network ready for an episode."""
        if self.controller:
            Neurons(self.controller, self.wiring, self.model, s).start()

    def decide(self, s: Any) -> None:
        """Step the network, from the observation in the state to the action there."""
        s._action = self._action(s, s._observation)
        s._age += 1.0

    def _observation(self, s: Any) -> Any:
        return self._numbers("observe", self.model.observe(s), "numbers")

    def _action(self, s: Any, observation: Any) -> Any:
        if self.controller:
            return Neurons(self.controller, self.wiring, self.model, s).act(observation, self.actions)
        action, count = self.model.control(s, observation), len(self.actions.low)
        return self.actions.clipped(self._numbers("control", action, f"an action of length {count}", count))

    def _stepped(self, s: Any, action: Any) -> Any:
        has_ended = self._outcome(s, action)
        if self.strides:
            s._has_ended, s._distance = has_ended, self.strides.distance(s)
        s._age += 1.0
        return has_ended | (s._age >= s._limit)

    def _outcome(self, s: Any, action: Any) -> Any:
        result = self.model.step(s, int(action[0]) if self.actions.is_discrete else action)
        wanted = "the reward, or the reward and whether the episode has ended"
        outcome = self._numbers("step", result if isinstance(result, tuple) else (result, False), wanted, 2)
        s._total += outcome[0]
        return outcome[1] != 0

    def _numbers(self, method: str, result: Any, wanted: str, count: int | None = None) -> Any:
        """Return what a method has returned, as a flat array."""
        parts = result if isinstance(result, tuple | list) else (result,)
        if any(part is None or isinstance(part, str | dict) for part in parts):
            raise wrong_result(self.model, method, wanted, result)
        numbers = np.concatenate([np.zeros(0), *[np.ravel(np.asarray(part, float)) for part in parts]])
        if count not in (None, len(numbers)):
            raise wrong_result(self.model, method, wanted, result)
        return numbers
