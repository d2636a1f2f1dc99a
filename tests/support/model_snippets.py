"""Ordinary Python on a state of the numbers `x` and `y`, the vector `v` and the matrix `m`, within ±3."""

import collections
import copy
import enum
import functools
import heapq
import itertools
import math
import operator
import statistics
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import NamedTuple

import numba
import numpy as np
import scipy.special
from gymnasium.spaces import Box

import evowalk
from evowalk import Genes, parts

TABLE = np.linspace(0, 1, 50) ** 2
GRID = np.arange(600.0).reshape(20, 30) ** 0.5
SETTINGS = {"gain": 2.0, "names": ["a", "b"], "walls": [(0, 1), (1, 3)]}
GENOMES = np.random.default_rng(0).uniform(-1, 1, (40, 16))
SNIPPETS = []


def model_of(snippet):
    class Snippet(evowalk.Model):
        steps, state, actions = 1, {"found": 100}, Box(0, 1)
        genome = {"x": Genes(-3, 3), "y": Genes(-3, 3), "v": Genes(-3, 3, 5), "m": Genes(-3, 3, (3, 3))}

        def observe(self, s):
            return ()

        def control(self, s, observation):
            return 0

        def step(self, s, action):
            found = np.ravel(np.array(snippet(s), float))
            s.found[: len(found)] = found
            return 0

        def measure(self, s):
            return {f"item_{at}": each for at, each in enumerate(s.found)}

    return Snippet


def assert_compiles_to_the_same(snippet):
    model = model_of(snippet)
    compiled, plain = (evowalk.measure(GENOMES, model(compiled=flag), seed=1) for flag in (True, False))
    for name in plain:
        np.testing.assert_allclose(compiled[name], plain[name], rtol=1e-9, atol=1e-9, err_msg=name)
    assert np.ptp(plain["item_0"]) > 0


def snippet(function):
    SNIPPETS.append(function)
    return function


@dataclass
class Config:
    mass: float = 2.0
    lengths: list = field(default_factory=lambda: [1.0, 0.5])

    @property
    def weight(self):
        return 9.81 * self.mass

    def torque(self, angle):
        return self.weight * self.lengths[0] * math.sin(angle) if angle > 0 else 0.0

    @staticmethod
    def half(x):
        return x / 2

    @classmethod
    def light(cls):
        return cls(mass=0.5)


CONFIG = Config()


class Point(NamedTuple):
    x: float
    y: float

    def length(self):
        return math.hypot(self.x, self.y)


class Vector:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __mul__(self, factor):
        return Vector(self.x * factor, self.y * factor)

    __rmul__ = __mul__

    def __neg__(self):
        return self * -1

    def __abs__(self):
        return math.sqrt(self.x**2 + self.y**2)

    def __iter__(self):
        yield self.x
        yield self.y

    def __getitem__(self, index):
        return max(self.x, 0) if index == 0 else self.y

    def limit(self, most):
        if abs(self) > most:
            self.x, self.y = self * (most / abs(self))


class Phase(enum.IntEnum):
    STANCE, SWING = 0, 1


class Shape(enum.Enum):
    CIRCLE, DIAMOND = "circle", "diamond"


@numba.njit
def jitted(x):
    return x * x if x > 0 else -x


@functools.cache
def cached_table(count):
    return np.arange(count) * 0.5


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **keywords):
        return function(*args, **keywords)

    return wrapper


@logged
def relu(x, slope=0.0):
    return x if x > 0 else slope * x


def pairs(items):
    for at in range(len(items) - 1):
        yield items[at], items[at + 1]


def factorial(n):
    return 1 if n <= 1 else n * factorial(n - 1)


@snippet
def whole_numbers(s):
    i = int(s.x * 3)
    return (
        i // 2,
        i % 4,
        -i % 3,
        2**-i,
        i**2,
        i & 3,
        i | 1,
        abs(i) << 2,
        i >> 1,
        i / 2,
        round(s.y),
        divmod(i, -3)[1],
    )


@snippet
def remainders(s):
    return s.x % 1.5, s.x % -0.7, s.x // 0.4, s.x % s.y, math.fmod(s.x, 0.7), (s.x + math.pi) % math.tau


@snippet
def powers(s):
    size = abs(s.x) + 0.1
    return (
        size**1.5,
        size**s.y,
        2**s.y,
        size**-2,
        size**0.5,
        pow(s.x, 3),
        math.pow(size, s.y),
        *(2**-i for i in range(3)),
    )


@snippet
def math_functions(s):
    x, size = s.x, abs(s.x) + 0.1
    first = (
        math.tan(x / 3),
        math.asin(x / 3),
        math.acos(x / 3),
        math.atan(x),
        math.atan2(x, s.y),
        math.sinh(x),
    )
    second = (
        math.log(size),
        math.log(size, 3),
        math.log10(size),
        math.log1p(size),
        math.erf(x),
        math.gamma(size),
    )
    third = math.floor(x), math.ceil(x), math.trunc(x), math.degrees(x), math.isnan(x), math.isfinite(x)
    return (
        *first,
        *second,
        *third,
        math.hypot(x, s.y, 1),
        math.dist((x, 1), s.v[:2]),
        math.fsum(s.v),
        math.prod(s.v),
    )


@snippet
def flags_as_numbers(s):
    above = s.x > 0
    return (
        above * 2,
        (s.x > 0) - 0.5,
        int(above) + int(s.y > 0),
        float(not above),
        sum(each > 0 for each in s.v),
    )


@snippet
def short_circuits(s):
    index = int(abs(s.x) * 3)
    safe = index < 5 and s.v[index] > 0
    return safe, (s.x > 0 and s.y) or 7.0, -1 < s.x < s.y <= 2, not (s.x > 0 or s.y > 0)


@snippet
def early_returns(s):
    for each in s.v:
        if each > 2:
            return each
        if each < -2:
            break
        if each < 0:
            continue
        s.x += each
    else:
        return 100 + s.x
    return s.x


@snippet
def while_loops(s):
    angle, turns = s.x * 20, 0
    while angle > math.pi:
        angle -= math.tau
        turns += 1
    while True:
        if angle >= -math.pi:
            break
        angle += math.tau
    return angle, turns


@snippet
def newtons_method(s):
    def root(a):
        guess = 1.0
        for _ in range(10_000):
            better = (guess + a / guess) / 2
            if abs(better - guess) < 1e-9:
                return better
            guess = better
        return math.nan

    return root(abs(s.x) + 1), root(abs(s.y) + 1)


@snippet
def nested_loops_on_the_state(s):
    total = 0
    for i in range(int(abs(s.x) * 3)):
        j = 0
        while j < i:
            total += i * j + s.v[j % 5]
            j += 1
    return total


@snippet
def long_loops(s):
    position, speed = s.v.copy(), np.zeros(5)
    for step in range(3000):
        speed = speed - 0.001 * position
        position += 0.001 * speed * TABLE[step % 50]
    return position


@snippet
def long_loops_over_arrays(s):
    total = 0.0
    for row in GRID:
        for at, each in enumerate(row):
            total += math.sin(each * s.x + at)
    return total


@snippet
def indices_from_the_state(s):
    i, j = int((s.x + 3) * 3), int((s.y + 3) * 4)
    s.v[i % 5] = 9
    s.m[i % 3, j % 3] += 1
    s.m[j % 3] *= 2
    return TABLE[i], TABLE[-j], GRID[i, j], GRID[i][j], [1, 2, 4][i % 3], *s.v, *s.m.flat, *s.m[:, i % 3]


@snippet
def slices_from_the_state(s):
    i = int(abs(s.x) * 1.3)
    return np.sum(TABLE[i : i + 4]), s.v[:i].sum(), np.mean(s.v[i:]), *s.v[i : i + 2], *np.roll(s.v, i)


@snippet
def views_share_their_numbers(s):
    row, old = s.m[1], s.m.copy()
    row[:] = s.v[:3]
    s.m.T[0] += 1
    s.v[1:] = s.v[:-1]
    s.v[::2] *= -1
    return *s.m.ravel(), *old.ravel(), *s.v, *row


@snippet
def swaps(s):
    s.x, s.y = s.y, s.x
    s.v[0], s.v[1] = s.v[1], s.v[0]
    s.m[[0, 1]] = s.m[[1, 0]]
    return s.x, s.y, *s.v, *s.m[0]


@snippet
def masks(s):
    s.v[s.v < -1] = 0
    s.m[s.m > 1] *= 0.5
    high = s.v > 1
    return *s.v, *s.m.flat, s.v[high].sum(), high.sum(), high.any(), len(s.v[high]), *np.where(~high, s.v, 7)


@snippet
def products(s):
    u = s.v[:3]
    found = (
        s.m @ u,
        u @ s.m,
        (s.m @ s.m.T)[0],
        np.cross(u, s.m[0]),
        np.outer(u, u)[1],
        np.einsum("ij,j->i", s.m, u),
    )
    return (
        *np.concatenate(found),
        u @ u,
        u.dot(u),
        np.trace(s.m),
        np.inner(u, u),
        np.vdot(u, u),
        *np.kron(u, u),
    )


@snippet
def large_products(s):
    inputs = np.sin(np.arange(30) * s.x)
    return np.tanh(GRID @ inputs / 100) @ (GRID[:, :20] @ GRID * s.y)


@snippet
def linear_algebra(s):
    matrix = s.m + 10 * np.eye(3)
    solved = np.linalg.solve(matrix, s.v[:3])
    return (
        *solved,
        np.linalg.det(s.m),
        *np.linalg.inv(matrix)[0],
        np.linalg.norm(s.v),
        *np.linalg.norm(s.m, axis=1),
    )


@snippet
def reductions(s):
    v, m = s.v, s.m
    first = (
        v.max(),
        v.min(),
        v.mean(),
        v.std(),
        v.var(),
        v.prod(),
        v.argmax(),
        np.argmin(m),
        np.median(v),
        np.ptp(v),
    )
    return (
        *first,
        *m.sum(axis=0),
        *m.max(1),
        *np.cumprod(v),
        np.average(v, weights=TABLE[1:6]),
        np.nansum(v),
        np.nanmax(v),
    )


@snippet
def rearranging(s):
    v = s.v
    found = (
        np.roll(v, 1),
        np.diff(v),
        np.flip(v),
        np.tile(v, 2),
        np.repeat(v, 2),
        np.append(v, 1),
        np.pad(v, 1),
    )
    more = (
        np.hstack([v, s.x]),
        np.stack([v, v])[1],
        np.r_[0, v],
        np.diag(s.m),
        np.triu(s.m)[1],
        np.delete(v, 1),
    )
    return np.concatenate([*found, *more, np.insert(v, 1, s.x), np.vstack([v, v]).T[2], v[:, None][:, 0]])


@snippet
def signals(s):
    v = s.v
    return (
        *np.convolve(v, [1, -2, 1], "same"),
        *np.gradient(v),
        np.trapezoid(v),
        np.polyval([1, 2, 3], s.x),
        *np.unwrap(3 * v),
    )


@snippet
def elementwise_functions(s):
    v = s.v
    found = (
        np.clip(v, -1, 1),
        v.clip(0),
        np.sign(v),
        np.maximum(v, 0),
        np.exp(v),
        np.hypot(v, 1),
        np.mod(v, 1),
        v.round(1),
    )
    more = (
        np.arctan2(v, s.x),
        np.heaviside(v, 0.5),
        scipy.special.expit(v),
        np.abs(v) ** 0.3,
        v.astype(int),
        np.log(v * v),
    )
    return np.concatenate([*found, *more, scipy.special.softmax(v), np.interp(v, [-1, 0, 2], [0, 1, 0])])


@snippet
def sorting(s):
    nearest = min(range(5), key=lambda at: abs(s.v[at]))
    ranked = sorted(s.v, key=abs, reverse=True)
    return (
        *np.sort(s.v),
        *s.v[np.argsort(s.v)],
        *sorted([s.x, s.y, 0]),
        nearest,
        ranked[0],
        np.searchsorted(TABLE, s.x),
    )


@snippet
def lists(s):
    items = []
    for each in s.v:
        items.append(each if each > 0 else 0.0)
    items += [s.x]
    items[0], grid = items.pop(), [[a * b for a in items] for b in (1, s.y)]
    if s.x > 0:
        items[1] = 5
        grid[1][2] += 1
    first, *rest = items
    return first, *rest[::-1], *grid[1], max(items), sum(items) / len(items), *map(abs, items)


@snippet
def lists_whose_length_depends_on_the_state(s):
    hits = []
    for each in s.v:
        if each > 0:
            hits.append(each * 2)
    near = [abs(each) for each in s.v if each < 0]
    return (min(hits) if hits else -1), len(hits), sum(hits), min(near, default=9), (max(near) if near else 0)


@snippet
def dicts(s):
    forces = {"left": s.x, "right": s.y}
    forces["left"] *= SETTINGS["gain"]
    if s.y > 0:
        forces["right"] = 0
    side = "left" if s.x > 0 else "right"
    return (
        forces[side],
        sum(forces.values()),
        side == "left",
        {0: 5, 1: 7}[int(s.x > 0)],
        SETTINGS.get("none", 3),
    )


@snippet
def objects(s):
    point, vector = Point(s.x, s.y), 0.5 * Vector(s.x, 1) + -Vector(0, s.y)
    vector.limit(1.0)
    local = SimpleNamespace(speed=s.x)
    if s.y > 0:
        local.speed, point = 0, point._replace(x=1.0)
    found = CONFIG.torque(s.x), Config(mass=s.y).weight, Config.half(s.x), Config.light().torque(s.y)
    return *found, point.length(), *vector, vector[0], local.speed


@snippet
def enums(s):
    s.x = Phase.SWING if s.x > 0 else Phase.STANCE
    shape = Shape.CIRCLE if s.y > 0 else Shape.DIAMOND
    return s.x == Phase.SWING, shape is Shape.CIRCLE, shape.value == "circle", int(s.x) in (Phase.STANCE, 4)


@snippet
def optional_results(s):
    def hit(distance):
        if distance > 0:
            return distance
        return None

    found = hit(s.x)
    return (0 if found is None else found + 1), hit(s.y) or 5


@snippet
def helpers(s):
    scale, total = functools.partial(relu, slope=0.1), 0

    def add(value):
        nonlocal total
        if value > 0:
            total += value

    add(s.x), add(s.y)
    found = jitted(s.x), scale(s.y), *(cached_table(3) * s.x), factorial(4) * s.x, total
    return *found, *(max(a, b) for a, b in pairs(s.v)), *np.vectorize(relu)(s.v)


@snippet
def standard_library(s):
    recent = collections.deque(s.v, maxlen=5)
    if s.y > 0:
        recent.append(s.x)
    gaps = [abs(a - b) for a, b in itertools.combinations(s.v, 2)]
    folded = functools.reduce(operator.mul, s.v), *itertools.accumulate(s.v), *copy.deepcopy([s.x, s.y])
    return (
        recent[0],
        min(gaps),
        *folded,
        statistics.fmean(s.v),
        *(a * b for a, b in zip(s.v, reversed(s.v), strict=True)),
    )


@snippet
def match_statements(s):
    match int(s.x):
        case 0:
            return 1.0
        case 1 | 2 if s.y > 0:
            return s.y
        case _:
            return -1.0


@snippet
def large_arrays(s):
    field = np.sin(GRID * s.x)
    spread = np.roll(field, 1, 0) + np.roll(field, -1, 1) - 2 * field
    field[1:] += field[:-1]
    if s.y > 0:
        field = np.where(spread > 0, field, parts.sigmoid(spread))
    changed = np.zeros_like(GRID)
    changed[:, 1:] = np.clip(field[:, :-1], -1, 1) + np.outer(GRID[:, 0] * s.y, GRID[0, 1:])
    return changed.sum(), *changed.mean(axis=1), changed.max(), (field > 0).sum(), field[int(abs(s.y) * 5), 3]


@snippet
def long_comprehensions(s):
    return sum(math.sin(each * s.x) for each in range(1000)), max([math.cos(a * s.y) for a in GRID.flat])


@snippet
def the_nearest_hit(s):
    nearest, hits = None, []
    for at, distance in enumerate(s.v):
        if distance > 0 and (nearest is None or distance < nearest):
            nearest = distance
        if distance < 0:
            heapq.heappush(hits, -distance) if at == 0 else hits.append(-distance)
    best = min(((each, at) for at, each in enumerate(s.v) if each > 1), default=(0, -1))
    first = next((at for at, each in enumerate(s.v) if each < 0), -1)
    total = sum(at * each for at, each in enumerate(hits))
    return nearest or 9, *best, first, total, sorted(hits)[-1] if hits else 0, np.mean(hits) if hits else 0


@snippet
def ranges_from_the_state(s):
    i = int(abs(s.x))
    window = [s.v[j] for j in range(i, i + 2)]
    return (
        sum(s.v[j] * j for j in range(i + 1) if j != 1),
        *window,
        s.rng.binomial(9 * i, 0.3),
        s.rng.choice(i + 5),
    )


@snippet
def flags_and_narrow_numbers(s):
    down, small = s.v > 0, (np.abs(s.v) * 80).astype(np.uint8)
    flags = (
        np.diff(down).sum(),
        (down + (s.v > 1)).sum(),
        down @ down,
        np.isscalar(s.x),
        type(s.v) is np.ndarray,
    )
    return *flags, *(small + np.uint8(200)), *(s.v.astype(np.float32) * 3)


@snippet
def springs(s):
    forces = np.zeros((3, 3))
    np.add.at(forces, np.array([0, 1, 1]), s.m)
    np.subtract.at(s.v, [int(abs(s.x)), 0], 1.0)
    s.m[s.m[:, 1] < 0, 1] *= -0.5
    return *forces.flat, *s.v, *s.m.flat, *np.unravel_index(s.m.argmax(), s.m.shape)


@snippet
def statistics_of_the_state(s):
    wide = GRID * s.x
    np.fill_diagonal(wide, s.y)
    large = *np.linalg.norm(wide, axis=1)[:3], wide.std(), wide[2, 2]
    return (
        np.corrcoef(s.v, s.v**2)[0, 1],
        np.cov(s.v),
        np.percentile(s.v, 30),
        *np.quantile(s.m, [0, 1]),
        *large,
    )


@snippet
def lookups(s):
    match int(s.x > 0), Phase(int(s.y > 0)):
        case 0, Phase.SWING:
            return {1: 1.0, 2: 5.0}.get(int(-s.x), 0.0)
        case _, phase:
            return [1.0, 2.0][phase]


@snippet
def runge_kutta(s):
    def slope(state):
        angle, speed = state
        return np.array([speed, -math.sin(angle)])

    state = np.array([s.x, s.y])
    for _ in range(200):
        a = slope(state)
        b = slope(state + 0.005 * a)
        c = slope(state + 0.005 * b)
        state = state + (a + 2 * b + 2 * c + slope(state + 0.01 * c)) / 600
    return state


@snippet
def random_numbers(s):
    rng = s.rng
    if s.x > 0:
        s.y += rng.normal()
    drawn = (
        rng.normal(0, 1, 3),
        rng.uniform(-1, [1, 2]),
        rng.random((2, 2))[0],
        rng.integers(0, 9, 2),
        rng.choice(TABLE, 2),
    )
    more = rng.poisson(2.0), rng.binomial(3, 0.4), *rng.permutation(4), rng.lognormal(), rng.choice([-1, 1])
    return s.y, *np.concatenate(drawn), *more, rng.standard_normal(), rng.exponential(2)


@snippet
def released_parts(s):
    if parts.any_lane(s.x > 0):
        s.y = parts.where(s.x > 0, 1, s.y)
    return (
        s.y,
        parts.clip(s.x, -1, 1),
        parts.gather(TABLE, s.x * 30),
        *parts.sin_cos(s.x),
        ~(s.x > 0) & (s.y > 0),
    )


@snippet
def what_is_not_finite(s):
    with np.errstate(all="ignore"):
        values = np.array([np.sqrt(s.x), s.x / np.floor(abs(s.y)), np.log(s.y), np.exp(500 * s.x)])
    return *np.isnan(values), *np.isinf(values), *np.nan_to_num(values, posinf=1, neginf=-1).clip(-9, 9)
