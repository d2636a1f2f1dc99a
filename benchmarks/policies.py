"""The default search for policies beside plain ARS, by environment steps. Both are scored on unseen episodes.

It takes over an hour on one core, and needs `pip install "gymnasium[mujoco,box2d]"`. Give ids to run only
those. The search was tuned on seeds from 100 up.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import gymnasium as gym
import numpy as np
from baselines.plain_ars import Settings, train
from harness import print_table

import evowalk

SEEDS, UNSEEN_EPISODES = range(3), 20
# Our steps, those of ARS, and its settings: one for all, then any that rl-baselines3-zoo has tuned.
CASES = {
    "HalfCheetah-v5": (700_000, 1_400_000, [Settings(), Settings(32, 4, 0.02, 0.03)]),
    "Hopper-v5": (700_000, 1_400_000, [Settings(survival_pay=0.91), Settings(8, 4, 0.01, 0.025, 1.0)]),
    "Swimmer-v5": (700_000, 1_400_000, [Settings(), Settings(1, 1, 0.02, 0.01)]),
    "LunarLander-v3": (250_000, 0, []),
    "InvertedDoublePendulum-v5": (250_000, 0, []),
    "BipedalWalker-v3": (5_000_000, 0, []),
    # The search was not tuned on these, though it was on simpler likenesses of the first two.
    "Walker2d-v5": (200_000, 200_000, [Settings(survival_pay=1.0)]),
    "LunarLanderContinuous-v3": (200_000, 200_000, [Settings()]),
    "Pusher-v5": (100_000, 100_000, [Settings()]),
}
# To save time, these searches are left once they report this much.
ENOUGH = {"BipedalWalker-v3": 275}


def ours(env_id: str, steps: int, seed: int, folder: Path | None) -> float:
    """Return what the default search's winner earns."""
    task = evowalk.GymSpec(env_id=env_id)
    with evowalk.stream(task, seed=seed, max_environment_steps=steps, threads=1) as search:
        for generation in search:
            if generation.best_fitness >= ENOUGH.get(env_id, np.inf):
                break
        result = search.so_far()
    if folder:
        result.save(folder / f"{env_id}-{seed}.json")
    return evowalk.evaluate([result.best_genome], task.replace(episodes=UNSEEN_EPISODES), seed=2**50)[0]


def plain_ars(env_id: str, steps: int, seed: int, settings: Settings) -> float:
    """Return what its policy earns after the update that passes so many steps."""
    with gym.make(env_id) as env:
        policy = next(policy for taken, policy in train(env, settings, seed) if taken >= steps)
        return np.mean([policy.play(env, 2**40 + episode)[0] for episode in range(UNSEEN_EPISODES)])


def rows(env_ids: list[str], has_baseline: bool, folder: Path | None) -> Iterator[list[object]]:
    """Yield a row for each search on each environment."""

    def cells(steps: int, returns: list[float]) -> list[str]:
        return [f"{steps:,}", f"{np.median(returns):,.0f}", "; ".join(f"{each:,.0f}" for each in returns)]

    for env_id in env_ids:
        steps, their_steps, baselines = CASES[env_id]
        yield [env_id, "default", *cells(steps, [ours(env_id, steps, seed, folder) for seed in SEEDS])]
        for settings in baselines if has_baseline else []:
            returns = [plain_ars(env_id, their_steps, seed, settings) for seed in SEEDS]
            yield [env_id, f"ARS {tuple(settings)}", *cells(their_steps, returns)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="*", default=list(CASES))
    parser.add_argument("--no-baseline", action="store_true")
    parser.add_argument("--save", type=Path, help="a folder for the default search's results")
    given = parser.parse_args()
    header = ["Environment", "Search", "Steps", "Median return", "Each seed"]
    print_table(header, rows(given.ids, not given.no_baseline, given.save))
