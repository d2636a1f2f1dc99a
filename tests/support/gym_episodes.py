"""Episodes as a user would play them."""

import numpy as np


def play(env, policy, seed):
    observation, _ = env.reset(seed=seed)
    policy.reset()
    total, terminated, truncated = 0.0, False, False
    while not (terminated or truncated):
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
        total += float(reward)
    return total


def unseen_return(result, episodes=100):
    task = result.spec.task
    env, policy = task.make_env(), task.make_policy(result.best_genome)
    return np.mean([play(env, policy, seed) for seed in range(episodes)])
