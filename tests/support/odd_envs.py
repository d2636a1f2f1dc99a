"""Small environments with odd habits. Worker processes import them by ids such as `odd_envs:Raises-v0`."""

import os
import random
import time

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv

MODULE_RNG = np.random.default_rng(0)


class Odd(gym.Env):
    """Never ends an episode by itself, and pays 1 a step unless its habit says otherwise."""

    observation_space = gym.spaces.Box(-1, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, habit, log=None, Reward=1.0):
        self.habit, self.log, self.reward = habit, log, Reward
        self.lifetime_steps = 0
        if habit == "DrawsWhenMade":
            self.reward = random.random()
        if habit == "HangsAtStart":
            time.sleep(600)

    def reset(self, *, seed=None, options=None):
        if self.habit != "IgnoresSeed":
            super().reset(seed=seed)
        Odd.shared_steps = 0
        if self.habit == "UsesSeed":
            self.prize = seed
        if self.log:
            with open(self.log, "a") as file:  # noqa: PTH123
                file.write(".")
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        reward, is_late = self.reward, self.steps > 40
        match self.habit:
            case "Raises":
                raise RuntimeError("the motor burnt out")
            case "Hangs":
                time.sleep(600)
            case "Exits":
                os._exit(3)
            case "Slow":
                time.sleep(0.25)
            case "Prints":
                print("step")
            case "NamesProcess":
                reward = os.getpid()
            case "Careless":
                self.lifetime_steps += 1
                reward = self.lifetime_steps + random.random() + np.random.random()  # noqa: NPY002
            case "SharesState":
                reward = Odd.shared_steps = Odd.shared_steps + 1 + self.np_random.random()
            case "DrawsLate" if is_late:
                reward = self.np_random.random()
            case "DrawsGloballyLate" if is_late:
                reward = random.random()
            case "UsesSeed" if is_late:
                reward = self.prize
            case "IgnoresSeed":
                reward = self.np_random.random() + self.observation_space.sample()[0]
            case "DrawsFromModule":
                reward = MODULE_RNG.random()
            case "Unseeded":
                reward = np.random.default_rng().random()
        return np.zeros(1, np.float32), reward, False, False, {}


for habit in [
    "Endless",
    "Raises",
    "Hangs",
    "HangsAtStart",
    "Exits",
    "Slow",
    "Prints",
    "NamesProcess",
    "Careless",
    "SharesState",
    "DrawsLate",
    "DrawsGloballyLate",
    "UsesSeed",
    "IgnoresSeed",
    "DrawsWhenMade",
    "DrawsFromModule",
    "Unseeded",
]:
    gym.register(f"{habit}-v0", entry_point="odd_envs:Odd", kwargs={"habit": habit})


class WornPole(CartPoleEnv):
    """A subclass of a tested environment, whose motor weakens with each episode."""

    def reset(self, **options):
        self.force_mag *= 0.5
        return super().reset(**options)


class Novelty(gym.RewardWrapper):
    """Pays less with each step of its life, which it counts in the list that it is given."""

    def __init__(self, env, steps):
        super().__init__(env)
        self.steps = steps

    def reward(self, reward):
        self.steps.append(1)
        return reward / len(self.steps)


class Gauge(gym.Env):
    """Shows a reading from `least` to `most`, and pays for actions that follow it from `low` to `high`."""

    def __init__(self, seen=(0, 1), least=0, most=1, allowed=(-1, 1), low=-1, high=1):
        self.observation_space = gym.spaces.Box(*map(float, seen), (1,))
        self.action_space = gym.spaces.Box(*map(float, allowed), (1,))
        self.readings, self.wanted = (least, most), (low, high)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.share = self.np_random.random()
        return np.float32([np.interp(self.share, (0, 1), self.readings)]), {}

    def step(self, action):
        miss = abs(action[0] - np.interp(self.share, (0, 1), self.wanted)) / np.ptp(self.wanted)
        return self.reset()[0], 1 / (1 + 4 * float(miss)), False, False, {}


gym.register("Gauge-v0", entry_point="odd_envs:Gauge", max_episode_steps=10)


class Cart(gym.Env):
    """Rests at 0, where it sees only zeros, and is fined for its distance from 1."""

    observation_space, action_space = gym.spaces.Box(-50, 50, (2,)), gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.state = np.zeros(2, np.float32)
        return self.state, {}

    def step(self, action):
        speed = self.state[1] + action[0] / 5
        self.state = np.float32([self.state[0] + speed / 5, speed])
        return self.state, -abs(float(self.state[0]) - 1), False, False, {}


gym.register("Cart-v0", entry_point="odd_envs:Cart", max_episode_steps=20)
