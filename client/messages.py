"""Converts search specs, genomes, scores, generations and summaries to protobuf messages, and back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from functools import lru_cache
from operator import attrgetter
from reprlib import repr as short_repr
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.generation import Generation, StopReason, Summary
from ..searches.spec import STORED, SearchSpec
from ..v1 import search_pb2 as pb
from ..v1 import specs_pb2
from ..v1.genome_pb2 import Genome
from .limits import CHUNK_BYTES
from .spec_messages import enum_name, enum_number, read_fields, write_spec

# The fields of a generation that hold one number each. They come first, and its message has the same.
NUMBER_FIELDS = [field.name for field in fields(Generation) if field.type in (int, float)]
numbers_of = attrgetter(*NUMBER_FIELDS)
_SUMMARY_FIELDS = [field.name for field in fields(Summary)]


def spec_message(spec: SearchSpec) -> specs_pb2.SearchSpec:
    """Return a spec with every field spelled out, and the list of those that were given."""
    return write_spec(spec, specs_pb2.SearchSpec(given=spec.given()))


def spec_from(message: Any) -> SearchSpec:
    """Return the spec that a server has sent. No file is read, and no code imported."""
    return SearchSpec.parse(read_fields(message), **STORED).accepted()


def message_of(kind: Any, /, **values: Any) -> Any:
    """Return a message with a user's values, or raise an `InputError` that names the one it cannot hold."""
    try:
        return kind(**values)
    except (TypeError, ValueError, AttributeError):
        for name, value in values.items() if len(values) > 1 else ():
            message_of(kind, **{name: value})
        name, value = next(iter(values.items()))
        raise InputError(name, f"{short_repr(value)} has the wrong type, or is out of range") from None


def chunks(rows: int, genes: int) -> Iterator[slice]:
    """Split rows of `genes` numbers into runs that fit a message. No rows make one empty run."""
    # The rest of a row is its framing, its fitness and its parent.
    size = max(1, CHUNK_BYTES // (8 * genes + 24))
    return (slice(start, start + size) for start in range(0, max(rows, 1), size))


def genome_messages(genomes: FloatArray) -> Sequence[Genome]:
    """Return one message for each row."""
    frames = np.tile(_frame(genomes.shape[1]), (len(genomes), 1))
    records = np.hstack([frames, genomes.astype("<f8", order="C").view(np.uint8)])
    return pb.PopulationChunk.FromString(records.tobytes()).genomes


def genomes_from(messages: Sequence[Genome], genes: int) -> FloatArray:
    """Return `(n, genes)` genomes, or raise an `InputError` if one has another length."""
    chunk, frame = pb.PopulationChunk(genomes=messages), _frame(genes)
    chunk.DiscardUnknownFields()
    data, width = np.frombuffer(chunk.SerializeToString(), np.uint8), len(frame) + 8 * genes
    if len(data) == len(messages) * width:
        frames, numbers = np.hsplit(data.reshape(-1, width), [len(frame)])
        if (frames == frame).all():
            return numbers.copy().view("<f8")
    row, length = next(
        (row, len(each.genes)) for row, each in enumerate(messages) if len(each.genes) != genes
    )
    raise InputError(
        "genomes", f"genome {row} has {length} genes, and the first has {genes}; give one length"
    )


@lru_cache(maxsize=16)
def _frame(genes: int) -> NDArray[np.uint8]:
    """Return the bytes before each genome's numbers, which protobuf packs as little-endian doubles.

    They are alike for genomes of one length, so a batch converts as one array, not number by number.
    """
    record = pb.PopulationChunk(genomes=[Genome(genes=[0.0] * genes)]).SerializeToString()
    return np.frombuffer(record[: len(record) - 8 * genes], np.uint8)


def generation_message(generation: Generation) -> pb.Generation:
    """Return a generation without its individuals."""
    numbers = dict(zip(NUMBER_FIELDS, numbers_of(generation), strict=True))
    return pb.Generation(
        **numbers, best_genome=_listed(generation.best_genome), details=generation.details or None
    )


def generation_from(message: pb.Generation) -> Generation:
    """The inverse of `generation_message`."""
    values: Any = *numbers_of(message), _genome_from(message.best_genome), sorted_map(message.details)
    return Generation(*values)


def generation_events(generation: Generation) -> Iterator[pb.SearchEvent]:
    """Yield the chunks of a generation's individuals, if it has recorded them, and then the generation."""
    genomes, fitness, parents = generation.population, generation.fitness, generation.parents
    if fitness is not None:
        genes = 0 if genomes is None else genomes.shape[1]
        for rows in chunks(len(fitness), genes):
            chunk = pb.PopulationChunk(
                generation=generation.index,
                first_row=rows.start,
                genes=genes,
                genomes=None if genomes is None else genome_messages(genomes[rows]),
                fitness=fitness[rows].tolist(),
                parents=None if parents is None else parents[rows].tolist(),
            )
            yield pb.SearchEvent(population=chunk)
    yield pb.SearchEvent(generation=generation_message(generation))


def add_individuals(generation: Generation, parts: Sequence[pb.PopulationChunk]) -> None:
    """Give a generation the individuals in its chunks."""
    generation.fitness = np.concatenate([part.fitness[:] for part in parts])
    if parts[0].genomes:
        generation.population = np.concatenate([genomes_from(part.genomes, part.genes) for part in parts])
    if parts[0].parents:
        generation.parents = np.concatenate([np.array(part.parents[:], np.int64) for part in parts])


def summary_message(summary: Summary) -> pb.Summary:
    """Return how a search ended."""
    values = {name: getattr(summary, name) for name in _SUMMARY_FIELDS}
    values["stop_reason"] = enum_number(pb.StopReason.DESCRIPTOR, summary.stop_reason)
    values["best_genome"] = _listed(summary.best_genome)
    return pb.Summary(**values)


def summary_from(message: pb.Summary) -> Summary:
    """The inverse of `summary_message`."""
    values = {name: getattr(message, name) for name in _SUMMARY_FIELDS}
    values["stop_reason"] = StopReason(enum_name(pb.StopReason.DESCRIPTOR, message.stop_reason))
    values["best_genome"] = _genome_from(message.best_genome)
    values["best_details"] = sorted_map(message.best_details)
    values["measures"] = sorted_map(message.measures)
    for name in ("breakthrough_generation", "long_run_fitness", "evaluation_budget"):
        if not message.HasField(name):
            values[name] = None
    return Summary(**values)


def scores_message(message: Any, scores: Mapping[str, FloatArray], **more: Any) -> Any:
    """Return a `message` that holds the fitness and the measures of a batch."""
    measures = {name: {"values": values.tolist()} for name, values in scores.items()}
    return message_of(message, fitness=measures.pop("fitness")["values"], measures=measures, **more)


def scores_from(message: Any) -> dict[str, FloatArray]:
    """The inverse of `scores_message`."""
    if "fitness" in message.measures:
        raise InputError("measures", "'fitness' has a field of its own; give the measure another name")
    measures = {name: np.array(measure.values[:]) for name, measure in sorted(message.measures.items())}
    return {"fitness": np.array(message.fitness[:]), **measures}


def _listed(genome: FloatArray | None) -> list[float] | None:
    return None if genome is None else genome.tolist()


def _genome_from(genes: Sequence[float]) -> FloatArray | None:
    return np.array(genes[:]) if genes else None


def sorted_map(entries: Any) -> dict[str, Any]:
    """Return a protobuf map in order. It has none of its own, and would differ from run to run."""
    return dict(sorted(entries.items())) if entries else {}
