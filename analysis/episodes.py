"""Plays a controller in many variants of any task: by the task's own batch, or else through its replay."""

from contextlib import closing, nullcontext
from typing import Any

import numpy as np

from ..core.arrays import OBSERVATION_SUMS, IntArray, as_measures, as_scores
from ..core.execution.blas import single_threaded
from ..core.execution.workers import Workers
from ..core.lazy import deferred
from ..core.problem import TaskSpec
from ..core.variants import Variants
from ..envs.replay import Replay
from ..envs.traces import Episodes, Selection, Trace, joined
from ..envs.walker.circuit import Circuit
from .replay import replay_search

_walker_replay = deferred("evowalk.envs.walker.replay:WalkerReplay")


def play(genome: Any, variants: Variants, seeds: IntArray, wanted: Selection, workers: Workers) -> Episodes:
    """Return the scores and the wanted traces of a genome or a circuit in each variant, with its seed."""
    task = variants.tasks[0]
    if task.record_episodes and not isinstance(genome, Circuit):
        return task.record_episodes(genome, variants, seeds, wanted, workers)
    play_one = _walks if isinstance(genome, Circuit) else _replays
    with single_threaded() if task.stamp() or task.named_functions() else nullcontext():
        parts = [
            (each.places, play_one(genome, each.task, seeds[each.places], wanted, workers))
            for each in variants.batches(())
        ]
    return joined(parts, len(variants))


def _replays(genome: Any, task: TaskSpec, seeds: IntArray, wanted: Selection, workers: Workers) -> Episodes:
    with closing(task.problem(workers)) as problem:
        genomes = np.repeat(problem.checked([genome], "source"), len(seeds), axis=0)
        seeds = problem.usable_seeds(seeds)
        own = seeds if problem.noisy else None
        scores = as_scores(problem.evaluate(genomes.copy(), own), len(seeds), "task.evaluate")
        scores = as_measures(problem.measure(genomes, own), len(seeds), "task.measure") | scores
        scores.pop(OBSERVATION_SUMS, None)
    if wanted.names == () or (wanted.names is None and type(task).replay is TaskSpec.replay):
        return Episodes(scores, {}, problem.noisy)
    parts = [
        ([place], Episodes({}, _traces(replay_search(task, genomes[0], seed), wanted)))
        for place, seed in enumerate(map(problem.first_episode_seed, seeds.tolist()))
    ]
    return Episodes(scores, joined(parts, len(seeds)).traces, problem.noisy)


def _walks(circuit: Any, task: TaskSpec, seeds: IntArray, wanted: Selection, workers: Workers) -> Episodes:
    parts = []
    for place, seed in enumerate(seeds.tolist()):
        walk = _walker_replay(circuit, task, seed)
        scores = {name: np.array([value]) for name, value in walk.measures().items()}
        scores["fitness"] = np.array([walk.fitness])
        parts.append(([place], Episodes(scores, _traces(walk, wanted), walk.task.is_random)))
    return joined(parts, len(seeds))


def _traces(episode: Replay, wanted: Selection) -> dict[str, Trace]:
    known = episode.traces()
    return {
        name: known[name]._replace(values=np.array(known[name].values[None, :: wanted.every], float))
        for name in wanted.among(known)
    }
