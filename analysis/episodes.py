"""Plays a controller in many variants of any task: by the task's own batch, or else through its replay."""

from contextlib import closing, nullcontext
from typing import Any

import numpy as np

from ..core.arrays import IntArray, as_measures, as_scores, without_search_data
from ..core.execution.blas import single_threaded
from ..core.execution.workers import Workers
from ..core.problem import TaskSpec
from ..core.variants import Variants
from ..envs.traces import Episodes, Selection, joined, traces_of
from .replay import replay_search


def play(genome: Any, variants: Variants, seeds: IntArray, wanted: Selection, workers: Workers) -> Episodes:
    """Return the scores and the wanted traces of a genome or a circuit in each variant, with its seed."""
    task = variants.tasks[0]
    if task.record_episodes:
        return task.record_episodes(genome, variants, seeds, wanted, workers)
    with single_threaded() if task.stamp() or task.named_functions() else nullcontext():
        parts = [
            (each.places, _replays(genome, each.task, seeds[each.places], wanted, workers))
            for each in variants.batches(())
        ]
    return joined(parts, len(variants))


def _replays(genome: Any, task: TaskSpec, seeds: IntArray, wanted: Selection, workers: Workers) -> Episodes:
    with closing(task.problem(workers)) as problem:
        genomes = np.repeat(problem.checked([genome], "source"), len(seeds), axis=0)
        seeds = problem.usable_seeds(seeds)
        own = seeds if problem.noisy else None
        scores = as_scores(problem.evaluate(genomes.copy(), own), len(seeds), "task.evaluate")
        scores = as_measures(problem.measure(genomes, own), len(seeds), "task.measure") | without_search_data(
            scores
        )
    if wanted.names == () or (wanted.names is None and type(task).replay is TaskSpec.replay):
        return Episodes(scores, {}, problem.noisy)
    episodes = (replay_search(task, genomes[0], problem.first_episode_seed(seed)) for seed in seeds.tolist())
    return Episodes(scores, traces_of(episodes, wanted), problem.noisy)
