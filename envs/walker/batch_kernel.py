"""The fast kernel that scores the paper's task: many genomes walk side by side, one in each vector lane.

Walkers are kept in a pool of groups. A group is one vector wide, and has rows for its genomes' indices,
bodies and networks. All walkers in the pool advance by a block of steps. Those whose fitness is then final
(see `early_exit.py`) leave, and the last ones move into the gaps, so that vectors stay full. A network's
states are always one step ahead of its body. Other tasks use `general_kernel.py`.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numba.extending import register_jitable

from ...core.arrays import FloatArray
from ...core.compilation import simd, vector_math
from ...core.compilation.jit import inlined, kernel
from ...core.compilation.simd import LANES, Rows, aligned, spread, vectors, where
from ...core.compilation.vector_math import LARGEST_EXPONENT, LOG2_E
from .. import neurons
from ..neurons import (
    activate,
    begin_activating,
    finish_activating,
    integrate,
    network_rows,
    prepare_network,
    row_offsets,
    sense,
)
from . import body, early_exit
from .body import BODY_ROWS, Mechanics, X, drive_body, effectors, leg_angle, may_near_a_cap, reset_body
from .early_exit import is_final
from .spec import WalkerSpec

# After a group's body come the index of each lane's genome, whether its fitness is final, and the network.
_INDEX, _FINAL, _NETWORK = BODY_ROWS, BODY_ROWS + 1, BODY_ROWS + 2
# A pool fits the second-level cache, and a tile, the groups that step together, the first.
_POOL_FLOATS, _TILE_FLOATS = 64_000, 3_000
# Most walkers that can leave do so early, so the steps between two tests grow with age, and faster
# after a test that few have passed.
_FIRST_BLOCK = 24
# Outputs are finished this many groups before they are needed, so that nothing waits for a division.
_AHEAD = 2
# These sizes get a kernel of their own, with unrolled loops. All others share one.
_UNROLLED_SIZES = (3, 4, 5)


def new_pool(n: int, genomes: int) -> FloatArray:
    """Return the working memory for walking up to `genomes` networks of `n` neurons at a time."""
    stride = _stride(n)
    groups = max(1, min(-(-genomes // LANES), _POOL_FLOATS // stride))
    # The last groups look ahead into spare ones, whose first rows are also scratch space for `is_final`.
    return np.zeros((groups + _AHEAD) * stride + LANES)


def needs_guards(spec: WalkerSpec) -> bool:
    """Return whether a walk may need more than the classic rules with no cap on a speed or on a state."""
    widest_reading = spec.angle_sensor * math.pi / 2 / spec.max_angle
    reach = spec.max_bias + spec.neurons * spec.max_weight + widest_reading * spec.max_sensor_weight
    may_run_away = spec.lesions or spec.dt > spec.min_time_constant or reach * LOG2_E >= LARGEST_EXPONENT - 1
    return bool(may_run_away) or spec.rules != "classic" or may_near_a_cap(spec)


def batch_kernel(n: int, sensor: bool, guarded: bool) -> Callable[..., int]:
    """Return the kernel for networks of `n` neurons. It is faster if not `guarded`: see `needs_guards`."""
    return _compile(n, sensor, guarded) if n in _UNROLLED_SIZES else _compile(0, sensor, True)


@cache
def _compile(fixed_size: int, sensor: bool, guarded: bool) -> Callable[..., int]:
    @kernel(simd, vector_math, body, neurons, early_exit, variant=(fixed_size, sensor, guarded, LANES))
    def walk(
        genomes: FloatArray,
        distances: FloatArray,
        memory: FloatArray,
        gene_map: FloatArray,
        constants: tuple[float, ...],
        size: int,
        steps: int,
        outputs_start_at_zero: bool,
        shortcuts: bool,
        resumed: int,
    ) -> int:
        """Write max(0, x) after `steps` steps to `distances`, and return how many are not yet final.

        To go on with genomes that fit in one pool, call again with that number as `resumed`.
        """
        n = fixed_size or size
        mechanics = Mechanics(*constants)
        pool = aligned(memory)
        stride = _stride(n)
        box, capacity = vectors(pool, len(pool) - stride), (len(pool) // stride - _AHEAD) * LANES
        live = resumed
        for first in range(0, len(genomes), capacity):
            if not resumed:
                live = min(capacity, len(genomes) - first)
                _fill(pool, stride, genomes, first, live, gene_map, n, mechanics, outputs_start_at_zero)
            age, block = 0, _FIRST_BLOCK
            while live and age < steps:
                block = min(block, steps - age)
                age += block
                groups = -(-live // LANES)
                tiles = min(groups, 1 + groups * stride // _TILE_FLOATS)
                for tile in range(tiles):
                    start, stop = tile * groups // tiles * stride, (tile + 1) * groups // tiles * stride
                    _advance(pool, stride, start, stop, block, n, mechanics, fixed_size > 0, sensor, guarded)
                if shortcuts:
                    for start in range(0, groups * stride, stride):
                        group, network = vectors(pool, start), _network(pool, start)
                        activate(network, n)
                        group[_FINAL] = where(is_final(group, network, box, n, sensor, mechanics), 1.0, 0.0)
                    before, live = live, _remove_final(pool, stride, live, n, distances)
                    block = _FIRST_BLOCK + (age // 3 if 32 * (before - live) > before else age)
            for walker in range(live):
                _report(pool, _place(walker, stride), distances)
        return live

    return walk


@register_jitable
def _stride(n: int) -> int:
    """Return the floats in a group. The rows of `begin_activating` come last."""
    return (_NETWORK + network_rows(n) + 2 * n) * LANES


@inlined
def _network(pool: FloatArray, start: int) -> Rows:
    return vectors(pool, start + _NETWORK * LANES)


@inlined
def _place(walker: int, stride: int) -> int:
    """Return the index in the pool of a walker's first row."""
    return walker // LANES * stride + walker % LANES


@inlined
def _fill(
    pool: FloatArray,
    stride: int,
    genomes: FloatArray,
    first: int,
    count: int,
    gene_map: FloatArray,
    n: int,
    mechanics: Mechanics,
    outputs_start_at_zero: bool,
) -> None:
    """Put `count` genomes into the pool, ready to walk. Spare lanes repeat the last one."""
    _, _, sensors, states, _ = row_offsets(n)
    for group in range(-(-count // LANES)):
        start = group * stride
        network = _network(pool, start)
        for i in range(n):
            network[sensors + i] = spread(0.0, network[0])
            network[states + i] = spread(1.0, network[0])
        for lane in range(LANES):
            index = first + min(group * LANES + lane, count - 1)
            pool[start + _INDEX * LANES + lane] = index
            for gene in range(genomes.shape[1]):
                pool[start + (_NETWORK + gene) * LANES + lane] = genomes[index, gene]
        for gene in range(genomes.shape[1]):
            network[gene] = network[gene] * gene_map[0, gene] + gene_map[1, gene]
        prepare_network(network, n, mechanics.dt, mechanics.max_angle, outputs_start_at_zero)
        reset_body(vectors(pool, start), mechanics)
        integrate(network, n)
        sense(network, n, mechanics.max_angle)


@inlined
def _advance(
    pool: FloatArray,
    stride: int,
    start: int,
    stop: int,
    steps: int,
    n: int,
    mechanics: Mechanics,
    is_unrolled: bool,
    sensor: bool,
    guarded: bool,
) -> None:
    """Step a tile. Each stage waits for the one before, so each has a loop of its own."""
    for _ in range(steps):
        if is_unrolled:
            for at in range(start, stop, stride):
                begin_activating(_network(pool, at), n, guarded)
            for at in range(start, start + _AHEAD * stride, stride):
                finish_activating(_network(pool, at), n)
        else:
            for at in range(start, stop, stride):
                activate(_network(pool, at), n)
        for at in range(start, stop, stride):
            foot, backward, forward = effectors(_network(pool, at), row_offsets(n)[4], 3.0)
            integrate(_network(pool, at), n)
            drive_body(vectors(pool, at), foot, backward - forward, mechanics, guarded)
            if is_unrolled:  # The divider would be idle in this loop, so it works for a later group.
                finish_activating(_network(pool, at + _AHEAD * stride), n)
        if sensor:
            for at in range(start, stop, stride):
                sense(_network(pool, at), n, leg_angle(vectors(pool, at), mechanics))


@inlined
def _remove_final(pool: FloatArray, stride: int, live: int, n: int, distances: FloatArray) -> int:
    """Report each final walker, move the last one into its place, and return how many are left."""
    for walker in range(live - 1, -1, -1):
        place = _place(walker, stride)
        if pool[place + _FINAL * LANES]:
            _report(pool, place, distances)
            live -= 1
            last = _place(live, stride)
            # The outputs, and what follows them, are made anew for each step.
            for row in range(0, stride - 3 * n * LANES, LANES):
                pool[place + row] = pool[last + row]
    return live


@inlined
def _report(pool: FloatArray, place: int, distances: FloatArray) -> None:
    x = pool[place + X * LANES]
    distances[int(pool[place + _INDEX * LANES])] = x if x > 0.0 else 0.0
