"""The report on the Continual Evolution Algorithm's paper: its Figures 3 and 4, and Tables 1 to 3."""

import csv
import math
from collections.abc import Mapping
from dataclasses import replace
from importlib.resources import files
from typing import Any

import numpy as np

from ...searches.run import search
from ...searches.studies.table import StudyTable
from ..estimates import median
from ..figures.cea import network_figure, population_figure, surfaces_figure
from ..survival import Durations
from .report import Section, count_verdicts
from .verdicts import Comparison, Published

TITLE = "The Continual Evolution Algorithm, reproduced"
CITATION = (
    "the paper on the probability control functions of the Continual Evolution Algorithm "
    "(Czech Technical University in Prague, grant CTU0706813)"
)
FULL_REPLICATES = {
    "sets-1-to-5": 1_000,
    "set-6": 1_000,
    "population-10": 1_000,
    "populations": 1_000,
    "training": 10_000,
    "rivals": 1_000,
}
FIGURES = {
    "figure-3": "Figure 3. The probability functions of set 6.",
    "figure-4a": "Figure 4 (a). The fully recurrent network, here trained by gradient descent alone.",
    "figure-4b": "Figure 4 (b). A network that CEA made.",
    "population": "The search that found the network of Figure 4 (b).",
}

BEST_MARGIN = 0.05
# The fitness of a network that always puts out 0.5, and so is off by 0.5 at every step.
CONSTANT_FITNESS = math.exp(-0.5)
PAPER_CONNECTIONS = 18
# The studies in which the paper's count of steps includes generation 0.
_COUNT_GENERATION_ZERO = ("set-6", "populations")
# A published column's heading, and the column of a study's table that holds the same.
_COLUMNS = {
    "fc": ("Evaluations (FC)", "evaluations"),
    "gc": ("Gradient steps (GC)", "gradient_steps"),
    "ps_avg": ("Mean size", "mean_population"),
    "ps_min": ("Least size", "min_population"),
    "ps_max": ("Greatest size", "max_population"),
    "best": ("Best fitness", "best_fitness"),
}
# A published column that names a cell, and its heading.
_KEYS = {
    "set": "Set",
    "grad_steps": "Gradient steps",
    "max_population": "Maximum",
    "evolution_steps": "Steps",
}
_TRAINING_COSTS = {
    "total_fitness_evaluations": ("evaluations in all", "evaluations"),
    "total_gradient_steps": ("gradient steps in all", "gradient_steps"),
    "best_individual_fitness_evaluations": ("the winner's own evaluations", "winner_evaluations"),
    "best_individual_gradient_steps": ("the winner's own gradient steps", "winner_gradient_steps"),
}


def sections(tables: Mapping[str, StudyTable]) -> list[Section]:
    """Compare the paper with the tables of the studies in `FULL_REPLICATES`."""
    first = _compare_cells(1, {name: tables[name] for name in ("sets-1-to-5", "set-6")})
    second = _compare_cells(2, {name: tables[name] for name in ("population-10", "populations")})
    trained = tables["training"].groups()
    cells = (
        "Each entry has the paper's value in bold, then our median and its interval. "
        f"The margin is {BEST_MARGIN} for the best fitness, and a tenth of the value for the rest."
    )
    return [
        _in_brief({"Table 1": first, "Table 2": second}),
        _training(trained[0.9,], tables["rivals"]),
        _figures(trained[0.95,]),
        Section("Table 1: the six sets of probability functions", cells, table=first),
        Section("Table 2: set 6, by maximum population", cells, table=second),
    ]


def _in_brief(tables: Mapping[str, list[dict[str, Any]]]) -> Section:
    rows, biases = [], []
    for table, entries in tables.items():
        for heading in entries[0]:
            if cells := [row[heading] for row in entries if isinstance(row[heading], Comparison)]:
                gaps = np.array([cell.ours.value / cell.published.low - 1 for cell in cells])
                low, high, gap = int((gaps < 0).sum()), int((gaps > 0).sum()), f"{np.median(gaps):+.1%}"
                counts = {verdict.title(): count for verdict, count in count_verdicts(cells).items()}
                bias = {"Ours low / high": f"{low} / {high}", "Median gap": gap}
                rows.append({"Cells": f"{table}: {heading}", **counts, **bias})
                if heading == _COLUMNS["fc"][0]:
                    side = f"low in {low}" if low >= high else f"high in {high}"
                    biases.append(f"{side} of the {len(cells)} cells of {table} (median gap {gap})")
    return Section(
        "Tables 1 and 2 in brief",
        f"Our evaluations are biased: they are {', and '.join(biases)}. A cell is uncounted if a search that "
        "does nothing would match it: one whose population keeps its initial size, and whose networks put "
        f"out a constant (fitness {CONSTANT_FITNESS:.3f}). The paper gives neither its target, its fitness, "
        "its operators nor its rates. Ours were fitted to these tables, so agreement shows that they fit, "
        "not that they are the authors'. The paper's cells appear to be single runs, which scatter more "
        "widely than our medians.",
        table=rows,
    )


def _compare_cells(number: int, tables: Mapping[str, StudyTable]) -> list[dict[str, Any]]:
    """Lay a published table's rows beside the studies' cells with the same settings."""
    published = _published(number)
    keys = [name for name in published[0] if name in _KEYS]
    columns = [name for name in published[0] if name in _COLUMNS]
    cells = {}
    for name, table in tables.items():
        for cell in table.groups().values():
            spec = cell.search_spec(0)
            cea, generations = dict(spec.algorithm), spec.max_generations or 0
            settings = {
                "set": cea["function_set"],
                "grad_steps": cea["gradient_steps"],
                "max_population": cea["max_population"],
                "evolution_steps": generations + (name in _COUNT_GENERATION_ZERO),
            }
            size = cea["initial_population"]
            idle = dict.fromkeys(("ps_avg", "ps_min", "ps_max"), size) | {
                "fc": size * (generations + 1),
                "gc": size * generations * cea["gradient_steps"],
                "best": CONSTANT_FITNESS,
            }
            cells[tuple(str(settings[key]) for key in keys)] = cell, idle
    rows = []
    for row in published:
        where = ", ".join(f"{_KEYS[key].lower()} {row[key]}" for key in keys)
        cell, idle = cells[tuple(row[key] for key in keys)]
        compared = {_COLUMNS[name][0]: _compare_entry(name, row[name], where, cell, idle) for name in columns}
        rows.append({_KEYS[key]: row[key] for key in keys} | compared)
    return rows


def _compare_entry(name: str, text: str, where: str, cell: StudyTable, idle: dict[str, float]) -> Comparison:
    """Compare one entry. `idle` is what a search that does nothing would give in each column."""
    (heading, column), value = _COLUMNS[name], float(text)
    says, margin = (f"{value:.3f}", BEST_MARGIN) if name == "best" else (f"{value:,.0f}", None)
    paper = Published.exactly(f"{heading}: {where}", says, value, margin)
    return Comparison(replace(paper, counted=not paper.admits(idle[name])), median(cell[column]))


def _training(cea: StudyTable, rivals: StudyTable) -> Section:
    cells = {cell.search_spec(0).algorithm.kind: cell for cell in [cea, *rivals.groups().values()]}

    def compare(algorithm: str, name: str, value: int) -> Comparison:
        cell, (what, column) = cells[algorithm.lower()], _TRAINING_COSTS[name]
        counted = name.startswith("total") or (algorithm, column) == ("CEA", "winner_evaluations")
        paper = Published.exactly(f"{algorithm}: {what}", f"{value:,}", value, counted=counted)
        return Comparison(paper, Durations(cell[column], cell["reached_target"]).median())

    comparisons = [
        compare(row["algorithm"], name, int(row[name]))
        for row in _published(3)
        for name in _TRAINING_COSTS
        if row[name]
    ]
    return Section(
        "Table 3: the cost of training",
        "The paper names no threshold, and calls its values approximate. These are medians to a fitness of "
        "0.90 for CEA and 0.95 for the others, with a crossover rate of 0.2 for DE; all three were chosen "
        "to fit. A match is uncounted in a row that follows from the one above it.",
        comparisons,
    )


def _figures(trained: StudyTable) -> Section:
    connections = trained["winner_connections"]
    typical = search(trained.search_spec(int(np.argsort(connections)[len(connections) // 2])))
    left = Published.exactly(
        "Connections left of 42, at fitness 0.95", str(PAPER_CONNECTIONS), PAPER_CONNECTIONS
    )
    return Section(
        "Figures 3 and 4",
        f"The paper shows one trained network. Ours have from {connections.min():.0f} to "
        f"{connections.max():.0f} connections, and the one drawn has the median number.",
        [Comparison(left, median(connections))],
        {
            "figure-3": surfaces_figure({"kind": "cea", "function_set": 6}),
            "population": population_figure(typical),
            "figure-4a": network_figure(search("oscillator", "rtrl", seed=0, target_fitness=0.95)),
            "figure-4b": network_figure(typical),
        },
    )


def _published(number: int) -> list[dict[str, str]]:
    lines = files(__package__).joinpath(f"published-cea-table{number}.csv").read_text("utf-8").splitlines()
    return list(csv.DictReader(line for line in lines if not line.startswith("#")))
