"""The environments and wrappers for which our tests prove that a short cut changes no episode.

Each is named by its exact class, so a subclass, or an id that is registered anew, inherits nothing. The tests
are in `tests/slow/check_short_cuts.py`, which covers every class listed here.
"""

from typing import Any

_GYM = "gymnasium.envs."
_FROZEN_LAKE = _GYM + "toy_text.frozen_lake:FrozenLakeEnv"
_MUJOCO = {
    "ant": "Ant",
    "half_cheetah": "HalfCheetah",
    "hopper": "Hopper",
    "humanoid": "Humanoid",
    "humanoidstandup": "HumanoidStandup",
    "inverted_double_pendulum": "InvertedDoublePendulum",
    "inverted_pendulum": "InvertedPendulum",
    "pusher": "Pusher",
    "reacher": "Reacher",
    "swimmer": "Swimmer",
    "walker2d": "Walker2d",
}

# They leave rewards, and the ends of episodes, as they are.
RETURN_PRESERVING_WRAPPERS = {
    "gymnasium.wrappers.common:RecordEpisodeStatistics",
    "gymnasium.wrappers.stateful_observation:FrameStackObservation",
    "gymnasium.wrappers.stateful_observation:TimeAwareObservation",
    "gymnasium.wrappers.transform_action:ClipAction",
    "gymnasium.wrappers.transform_action:RescaleAction",
    "gymnasium.wrappers.transform_observation:FlattenObservation",
    "gymnasium.wrappers.transform_observation:RescaleObservation",
}
# After `reset(seed=...)`, a used copy plays as a new one does.
REUSABLE = {
    "evowalk.envs.oscillator.env:OscillatorEnv",
    "evowalk.envs.walker.env:WalkerEnv",
    _GYM + "box2d.lunar_lander:LunarLander",
    _GYM + "classic_control.acrobot:AcrobotEnv",
    _GYM + "classic_control.cartpole:CartPoleEnv",
    _GYM + "classic_control.continuous_mountain_car:Continuous_MountainCarEnv",
    _GYM + "classic_control.mountain_car:MountainCarEnv",
    _GYM + "classic_control.pendulum:PendulumEnv",
    *(f"{_GYM}mujoco.{module}_v5:{name}Env" for module, name in _MUJOCO.items()),
    _GYM + "toy_text.blackjack:BlackjackEnv",
    _GYM + "toy_text.cliffwalking:CliffWalkingEnv",
    _FROZEN_LAKE,
    _GYM + "toy_text.taxi:TaxiEnv",
    "gymnasium.wrappers.transform_reward:ClipReward",
    *RETURN_PRESERVING_WRAPPERS,
}
# Copies that are stepped in turn play as each would alone. BipedalWalker keeps its world across resets.
VECTORIZABLE = {*REUSABLE, _GYM + "box2d.bipedal_walker:BipedalWalker"}


def draws_when_made(maker: object, kwargs: dict[str, Any]) -> bool:
    """Whether a listed class makes unlike copies with these keywords, so that no proof holds for it."""
    has_no_map = kwargs.get("desc") is None and kwargs.get("map_name", "4x4") is None
    return class_path(maker) == _FROZEN_LAKE and has_no_map


def class_path(maker: object) -> str | None:
    """Return the `module:Name` of a class. A function has none here, since it might return anything."""
    return f"{maker.__module__}:{maker.__qualname__}" if isinstance(maker, type) else None
