"""Which registrations have a compiled model. Looking one up loads no compiler."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium as gym

from ..oscillator.spec import SignalSpec
from ..walker.body_spec import BodySpec

_CLASSIC = "gymnasium.envs.classic_control."


class Entry(NamedTuple):
    """A model, the keywords that it supports, and the registration that our tests compare it with."""

    model: str
    keywords: frozenset[str] | set[str]
    entry_point: str
    max_episode_steps: int | None = None
    reward_threshold: float | None = None


_CART_POLE = "cart_pole:CartPole", {"sutton_barto_reward"}, _CLASSIC + "cartpole:CartPoleEnv"
CATALOGUE = {
    "CartPole-v0": Entry(*_CART_POLE, 200, 195),
    "CartPole-v1": Entry(*_CART_POLE, 500, 475),
    "Pendulum-v1": Entry("pendulum:Pendulum", {"g"}, _CLASSIC + "pendulum:PendulumEnv", 200),
    "Acrobot-v1": Entry("acrobot:Acrobot", set(), _CLASSIC + "acrobot:AcrobotEnv", 500, -100),
    "MountainCar-v0": Entry(
        "mountain_car:MountainCar", {"goal_velocity"}, _CLASSIC + "mountain_car:MountainCarEnv", 200, -110
    ),
    "MountainCarContinuous-v0": Entry(
        "mountain_car:ContinuousMountainCar",
        {"goal_velocity"},
        _CLASSIC + "continuous_mountain_car:Continuous_MountainCarEnv",
        999,
        90,
    ),
    "SingleLegWalker-v0": Entry(
        "walker:Walker", BodySpec.model_fields.keys() - {"motors"}, "evowalk.envs.walker.env:WalkerEnv"
    ),
    "OscillationTarget-v0": Entry(
        "oscillator:Oscillator", set(SignalSpec.model_fields), "evowalk.envs.oscillator.env:OscillatorEnv"
    ),
}


def model_for(env_id: str, keywords: Mapping[str, Any]) -> str | None:
    """Return the `module:Name` of the model that is exactly what `gym.make` would give, if there is one."""
    name = env_id.removeprefix("evowalk:").removeprefix("gymnasium:")
    entry, registered = CATALOGUE.get(name), gym.registry.get(name)
    if not (entry and registered) or registered.kwargs or registered.additional_wrappers:
        return None
    is_same = (registered.entry_point, registered.max_episode_steps, registered.reward_threshold) == entry[2:]
    return f"{__package__}.{entry.model}" if is_same and keywords.keys() <= entry.keywords else None
