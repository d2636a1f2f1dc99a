"""NumPy's `SeedSequence` and `PCG64`, compiled: seeding in Python takes ten times as long as an episode."""

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.compilation.jit import inlined, kernel

_U = np.uint64
_LOW, _HALF = _U(0xFFFFFFFF), _U(32)
_MULTIPLIER = _U(0x2360ED051FC65DA4), _U(0x4385DF649FCCF645)


@kernel(nogil=False)
def first_uniforms(seeds: IntArray, episodes: int, count: int) -> FloatArray:
    """Return `default_rng(episode_seed).random(count)`, in the shape `(seeds, episodes, count)`."""
    uniforms = np.empty((len(seeds), episodes, count))
    pool, own, words = np.empty(4, _U), np.empty(episodes, _U), np.empty(8, _U)
    for row in range(len(seeds)):
        _generate_state(_U(seeds[row]), pool, own)
        for episode in range(episodes):
            _generate_state(own[episode], pool, words)
            high, low = words[0] | words[1] << _HALF, words[2] | words[3] << _HALF
            stream = words[4] | words[5] << _HALF, words[6] | words[7] << _HALF
            increment = stream[0] << _U(1) | stream[1] >> _U(63), stream[1] << _U(1) | _U(1)
            state = _sum(_times_multiplier(_sum((high, low), increment)), increment)
            for place in range(count):
                state = _sum(_times_multiplier(state), increment)
                bits, turn = state[0] ^ state[1], state[0] >> _U(58)
                bits = bits >> turn | bits << ((_U(64) - turn) & _U(63))
                uniforms[row, episode, place] = (bits >> _U(11)) * 2.0**-53
    return uniforms


@inlined
def _generate_state(seed: np.uint64, pool: np.ndarray, words: np.ndarray) -> None:
    """Fill `words` as `SeedSequence(seed).generate_state` would."""
    pool[0], pool[1], pool[2], pool[3] = seed & _LOW, seed >> _HALF, 0, 0
    key = _U(0x43B0D7E5)
    for place in range(4):
        pool[place], key = _hashed(pool[place], key, _U(0x931E8875))
    for source in range(4):
        for place in range(4):
            if place != source:
                hashed, key = _hashed(pool[source], key, _U(0x931E8875))
                mixed = (_U(0xCA01F9DD) * pool[place] - _U(0x4973F715) * hashed) & _LOW
                pool[place] = mixed ^ mixed >> _U(16)
    key = _U(0x8B51F9DD)
    for place in range(len(words)):
        words[place], key = _hashed(pool[place % 4], key, _U(0x58F38DED))


@inlined
def _hashed(word: np.uint64, key: np.uint64, factor: np.uint64) -> tuple[np.uint64, np.uint64]:
    next_key = key * factor & _LOW
    word = (word ^ key) * next_key & _LOW
    return word ^ word >> _U(16), next_key


@inlined
def _sum(a: tuple[np.uint64, np.uint64], b: tuple[np.uint64, np.uint64]) -> tuple[np.uint64, np.uint64]:
    """Add numbers of 128 bits, each given as its high and its low half."""
    low = a[1] + b[1]
    return a[0] + b[0] + _U(low < a[1]), low


@inlined
def _times_multiplier(a: tuple[np.uint64, np.uint64]) -> tuple[np.uint64, np.uint64]:
    high, low = _MULTIPLIER
    middle = (a[1] >> _HALF) * (low & _LOW) + ((a[1] & _LOW) * (low & _LOW) >> _HALF)
    other = (a[1] & _LOW) * (low >> _HALF) + (middle & _LOW)
    carry = (a[1] >> _HALF) * (low >> _HALF) + (middle >> _HALF) + (other >> _HALF)
    return a[0] * low + a[1] * high + carry, a[1] * low
