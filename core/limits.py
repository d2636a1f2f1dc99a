"""Limits that hold for every task and algorithm. Each task adds its own, on neurons and steps."""

MAX_POPULATION = 1_000_000
MAX_GENES = 100_000
# Individuals times genes. Breeding cannot be cancelled midway, and for this many it takes under a second.
MAX_POPULATION_GENES = 15_000_000
# Seeds and counters cross the wire as signed 64-bit integers.
MAX_INTEGER = 2**63 - 1
MAX_THREADS = 1024
MAX_MEASURES = 1000
# A slope this steep has exploded, as it can over a long run of a chaotic network. It moves no gene.
MAX_SLOPE = 1e150
