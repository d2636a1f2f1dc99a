"""The report on Seys and Beer's "Evolving Walking": its Figures 1 to 10, and the numbers it quotes."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from ...envs.walker.reference_gait import reference_gait
from ...envs.walker.spec import BodySpec
from ...searches.result import Result
from ...searches.run import evaluate, search
from ...searches.studies.table import StudyTable
from ..estimates import Estimate, mean, median, ratio, share
from ..figures.landscape import slice_figure
from ..figures.searches import histogram_figure, history_figure, lineage_figure, relatives_figure
from ..figures.studies import distribution_figure, survival_figure, sweep_figure
from ..lineage import DESCENDANTS, UNRELATED, Succession, fitness_by_phase, succession
from ..statistics import Measure, durations, median_of
from ..survival import Durations
from .report import Section
from .verdicts import Comparison, Published

TITLE = "Evolving Walking, reproduced"
CITATION = "Chad W. Seys and Randall D. Beer, “Evolving Walking: The Anatomy of an Evolutionary Search”"
# The paper gives its 10,000 for the distributions. It does not give the size of its sweeps.
FULL_REPLICATES = {
    "nominal": 10_000,
    "two-phase": 10_000,
    "random": 2_000,
    "breakthrough": 200,
    "phase-two": 200,
    "best-fitness": 100,
    "readings": 300,
}
FIGURES = {
    "figure-1": "Figure 1. Three quick searches, chosen to break through about when the paper's do.",
    "figure-2": "Figure 2. When searches break through, at the nominal mutation variance.",
    "figure-3": "Figure 3. Search A's lineage web in phase I.",
    "figure-4": "Figure 4. Fitness in phase I, and over the whole parameter space.",
    "figure-5": "Figure 5. The length of phase I by mutation variance.",
    "figure-6": "Figure 6. The length of phase II, at the nominal mutation variance.",
    "figure-7": "Figure 7. Search A's lineage web in phase II.",
    "figure-8": "Figure 8. The length of phase II by the mutation variance used in it.",
    "figure-9": "Figure 9. A slice of the landscape through search A's best genome.",
    "figure-10": "Figure 10. The mean best fitness after 250 generations.",
    "relatives": "How the individual that replaces the elite is related to it.",
    "two-phase": "Whole searches at one mutation variance, and with a lower one after the breakthrough.",
}

EXAMPLE_BREAKTHROUGHS = {"Search A": 42, "Search B": 6, "Search C": 116}
EXAMPLE_CANDIDATES = 3
EXAMPLE_GENERATIONS = 500
HISTOGRAM_SEARCHES = 10
RANDOM_GENOMES = 100_000
# Lineages are not in a study's table, so a tenth of its searches, up to this many, run again.
MAX_LINEAGES = 200
VARIANCE = "algorithm.mutation_variance"


def sections(tables: Mapping[str, StudyTable]) -> list[Section]:
    """Compare the paper with the tables of the studies in `FULL_REPLICATES`."""
    nominal = tables["nominal"]
    examples = {name: _example(nominal, generation) for name, generation in EXAMPLE_BREAKTHROUGHS.items()}
    return [
        _general(nominal, examples),
        _phase_one(nominal, examples["Search A"]),
        _selection(tables["breakthrough"], tables["random"]),
        *_phase_two(nominal),
        *([_readings(tables["readings"])] if "readings" in tables else []),
        _relatives(nominal, tables["two-phase"], examples["Search A"]),
        _applications(tables, examples["Search A"]),
    ]


def _general(nominal: StudyTable, examples: Mapping[str, Result]) -> Section:
    starts = [search(nominal.search_spec(row), max_generations=0).best_fitness for row in _sample(nominal)]
    body = BodySpec.parse({})
    optimum = float(reference_gait(body)["x"][-1] / body.duration)
    return Section(
        "General characteristics",
        comparisons=_compare(one_step=median(starts), optimum=Estimate(optimum, optimum, optimum)),
        figures={"figure-1": history_figure(examples)},
    )


def _phase_one(nominal: StudyTable, example: Result) -> Section:
    times = durations(nominal, Measure.BREAKTHROUGH)
    early = (
        search(nominal.search_spec(row), record_lineage=True, max_generations_after_breakthrough=0)
        for row in range(min(len(nominal), HISTOGRAM_SEARCHES))
    )
    genomes = np.random.default_rng(0).uniform(-1, 1, (RANDOM_GENOMES, len(np.asarray(example.best_genome))))
    samples = {"GA in phase I": fitness_by_phase(early).get(1, ()), "Random genomes": evaluate(genomes)}
    return Section(
        "Phase I",
        "The median that p predicts only restates p, so it is uncounted, here and in phase II. "
        "A small run has a ragged curve, which lowers r².",
        comparisons=_compare(
            breakthrough_median=times.median(),
            breakthrough_by_250=times.arrived_by(250),
            breakthrough_by_1000=times.arrived_by(1000),
            breakthrough_mean_250=mean(times.times.clip(max=250)),
            breakthrough_mean_1000=mean(times.times.clip(max=1000)),
            **_fit_estimates("breakthrough", times),
        ),
        figures={
            "figure-2": distribution_figure(nominal, Measure.BREAKTHROUGH, fit=True),
            "figure-3": lineage_figure(example, (0, 60)),
            "figure-4": histogram_figure(samples),
        },
    )


def _selection(sweep: StudyTable, random: StudyTable) -> Section:
    def advantage(chosen: Callable[[Any], bool]) -> Estimate:
        cells = StudyTable((row for row in sweep.rows if chosen(row[VARIANCE])), sweep.grid_columns)
        rates = {
            kind: durations(cell, Measure.BREAKTHROUGH).rate()
            for (kind,), cell in cells.groups("algorithm").items()
        }
        return ratio(rates["ga"], rates["diffusive"])

    sampled = durations(random, Measure.BREAKTHROUGH)
    return Section(
        "Selection in phase I",
        "A rate is breakthroughs for each generation searched, pooled over the variances named. The paper's "
        "own median of 73 generations of 100 means that 1 random genome in 10⁴ breaks through, not 1 in 10⁵.",
        _compare(
            random_median=sampled.median(),
            random_share=share(int(sampled.arrived.sum()), int(random["evaluations"].sum())),
            selection_low=advantage(lambda variance: variance < 0.05),
            selection_middle=advantage(lambda variance: 0.05 <= variance <= 2),
            selection_high=advantage(lambda variance: variance > 2),
        ),
        {"figure-5": sweep_figure({"": sweep, "random sampling": random}, Measure.BREAKTHROUGH)},
    )


def _phase_two(nominal: StudyTable) -> list[Section]:
    times = durations(nominal, Measure.PHASE_TWO)
    return [
        Section(
            "Phase II, over all searches",
            "A search that is short of fitness 0.5 after 1,000 generations of phase II is censored.",
            _phase_two_comparisons(times) + _compare(phase_two_by_1000=times.arrived_by(1000)),
            {"figure-6": distribution_figure(nominal, Measure.PHASE_TWO)},
        ),
        Section(
            "Phase II, over the searches that finish it",
            "The paper's fit leaves 2% of searches unfinished after 1,000 generations, while its text says "
            "over 20%, so the fit cannot cover all its searches. These are the same figures with the "
            "unfinished searches left out. The paper does not say that it did so. We chose this reading "
            "because it fits, so a match is uncounted.",
            _uncounted(_phase_two_comparisons(times.subset(times.arrived))),
        ),
    ]


def _phase_two_comparisons(times: Durations) -> list[Comparison]:
    return _compare(
        phase_two_median=times.median(),
        **_fit_estimates("phase_two", times),
        phase_two_by_250=times.arrived_by(250),
    )


def _fit_estimates(phase: str, times: Durations) -> dict[str, Estimate]:
    return {f"{phase}_fit_{name}": estimate for name, estimate in times.fit_estimates().items()}


def _readings(readings: StudyTable) -> Section:
    headings = ("First outputs", "Algorithm", "Median breakthrough", "Median phase II", "Done within 1,000")
    rows = []
    for (at_zero, algorithm), cell in readings.groups().items():
        times = durations(cell, Measure.PHASE_TWO)
        found = _compare(
            breakthrough_median=median_of(cell, Measure.BREAKTHROUGH),
            phase_two_median=times.median(),
            phase_two_by_1000=times.arrived_by(1000),
        )
        entries = "zero" if at_zero else "σ(bias)", str(algorithm), *_uncounted(found)
        rows.append(dict(zip(headings, entries, strict=True)))
    text = (
        "Other readings of what the paper leaves open, over all searches. The paper's value is in bold. "
        "Among several readings one may match by chance, so a match is uncounted."
    )
    return Section("Phase II under other readings", text, table=rows)


def _relatives(nominal: StudyTable, two_phase: StudyTable, example: Result) -> Section:
    high, low = map(_succession, (nominal, two_phase))
    breakthrough = example.breakthrough_generation or 0
    return Section(
        "Who replaces the elite",
        f"From {len(_sample(nominal))} searches at variance 0.5, and {len(_sample(two_phase))} at 0.05. The "
        "paper knows only descendants and the unrelated, so here those of an earlier elite count as "
        "descendants. It does not say how it counts the descendants that pass the elite; here it is such "
        "replacements over the elite's children. The intervals treat replacements as independent.",
        _compare(
            unrelated=share(high.relations[UNRELATED], high.relations.total()),
            surpassing=share(high.by_relatives, high.children),
            **{name: share(high.relations[name], high.by_relatives) for name in DESCENDANTS[:-1]},
            low_surpassing=share(low.by_relatives, low.children),
            low_child=share(low.relations["child"], low.by_relatives),
        ),
        {
            "figure-7": lineage_figure(example, (max(breakthrough - 10, 0), breakthrough + 100)),
            "relatives": relatives_figure({"Variance 0.5": high, "Variance 0.05": low}),
        },
    )


def _applications(tables: Mapping[str, StudyTable], example: Result) -> Section:
    nominal, two_phase, final = tables["nominal"], tables["two-phase"], tables["best-fitness"]
    whole = survival_figure({"Variance 0.5": nominal, "0.5, then 0.05": two_phase}, Measure.TARGET)
    # Past this point only late breakers are still watched, and they are no fair sample.
    whole.axes[0].set_xlim(0, nominal.search_spec(0).max_generations_after_breakthrough)
    return Section(
        "Mutation variance",
        "The paper says that the mean best fitness “levels off at approximately 0.6”. That is likely the "
        "variance and not the fitness, since by its own figures most searches are short of 0.5 at "
        "generation 250.",
        _compare(
            phase_two_saving=ratio(*(median_of(table, Measure.PHASE_TWO) for table in (two_phase, nominal))),
            nominal_median=median_of(nominal, Measure.TARGET),
            two_phase_median=median_of(two_phase, Measure.TARGET),
            level_fitness=mean(final["best_fitness"][final[VARIANCE] >= 1]),
        ),
        {
            "figure-8": sweep_figure(tables["phase-two"], Measure.PHASE_TWO),
            "figure-9": slice_figure(example),
            "figure-10": sweep_figure(final, Measure.BEST_FITNESS, means=True),
            "two-phase": whole,
        },
    )


def _example(nominal: StudyTable, breakthrough: int) -> Result:
    """Of the searches that break through nearest a generation, run the quickest on past its target."""
    distance = np.abs(nominal["breakthrough_generation"].astype(float) - breakthrough)
    nearest = distance.argsort(kind="stable")[:EXAMPLE_CANDIDATES]
    spec = nominal.search_spec(int(nearest[nominal["generations"][nearest].argmin()]))
    return search(spec, record_lineage=True, target_fitness=None, max_generations=EXAMPLE_GENERATIONS)


def _sample(table: StudyTable) -> range:
    return range(min(-(-len(table) // 10), MAX_LINEAGES))


def _succession(table: StudyTable) -> Succession:
    return succession(search(table.search_spec(row), record_lineage=True) for row in _sample(table))


def _compare(**ours: Estimate) -> list[Comparison]:
    return [Comparison(_published()[key], estimate) for key, estimate in ours.items()]


def _uncounted(comparisons: list[Comparison]) -> list[Comparison]:
    return [Comparison(replace(each.published, counted=False), each.ours) for each in comparisons]


@cache
def _published() -> dict[str, Published]:
    entries = tomllib.loads(files(__package__).joinpath("published-walking.toml").read_text(encoding="utf-8"))
    return {
        key: Published.exactly(**fields) if "value" in fields else Published(**fields)
        for key, fields in entries.items()
    }
