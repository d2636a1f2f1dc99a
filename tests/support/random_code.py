"""Writes random functions of the state that `model_snippets` uses."""

import linecache
import math
import random

import numpy as np

# Each {name} is filled in from these again. The first two of each kind end the recursion.
PARTS = {
    "real": [
        *(
            "{name}",
            "s.v[{index}]",
            "{constant}",
            "({real} + {real})",
            "({real} - {whole})",
            "({real} * {constant})",
        ),
        *("({real} / (1 + abs({real})))", "math.sin({real})", "np.tanh({real})", "min({real}, {real})"),
        *("max({real}, {real}, 0)", "({real} if {test} else {real})", "({real} % 1.7)", "{array}.sum()"),
        *(
            "{array}[{index}]",
            "np.max({array})",
            "{array} @ {array}",
            "helper({real}, {array})",
            "sum(items)",
        ),
        *(
            "s.m[{index} % 3, {whole} % 3]",
            "s.rng.uniform(-1, 1)",
            "max(items, default=0.5)",
            "LONG[{whole} % 20]",
        ),
        *(
            "sum(each for each in {array} if each > {real})",
            "({test} and {real} or 2.0)",
            "long[{whole} % 20]",
        ),
    ],
    "whole": [
        "i",
        "n",
        "2",
        "int({real})",
        "({whole} // 2)",
        "({whole} + {test})",
        "len(items)",
        "np.argmin({array})",
    ],
    "test": [
        *("({name} > {constant})", "(n % 2 == 0)", "({real} < {real} + 0.0123)", "({test} and {test})"),
        *(
            "({test} or {test})",
            "(not {test})",
            "(-1.01 < {real} < 1.01)",
            "({array} > 1.01).any()",
            "bool(items)",
        ),
    ],
    "array": [
        *(
            "s.v",
            "w",
            "({array} + {real})",
            "np.sin({array} * {array})",
            "{array}[::-1]",
            "np.roll({array}, 1)",
        ),
        *("np.where({array} > 0.01, {array}, {real})", "({array} if {test} else {array})", "long[3:8]"),
    ],
    "name": ["a", "b", "s.x", "s.y"],
    "index": ["0", "-1", "{whole} % 5", "-({whole} % 5)"],
    "constant": ["0.37", "-1.29", "0.91"],
}
STATEMENTS = [
    *("{name} = {real}", "{name} += {real}", "a, b = b, {real}", "n = {whole} % 7", "s.v[{index}] = {real}"),
    *("w = np.tanh({array})", "w *= 0.9", "w[{index}] -= {real}", "s.v[1:] = {array}[:-1]", "s.v = {array}"),
    *("s.m[{whole} % 3] = {array}[:3]", "long[{whole} % 20] = {real}", "w[w > 1.01] = {real}"),
]
START = """
def helper(x, array):
    if x > 1.01:
        return array[0]
    array = array * x
    return array.mean()

def snippet(s):
    a, b, i, n, w, items, long = s.x, 1.5, 0, 1, s.v * 0.5, [], np.zeros(20)
"""
CARRIED = "a, b, s.x, s.y, s.v, w"
RESULT = "return s.x + s.v[0] + a + b + s.y, a, b, i, n, s.y, len(items), *w, *s.v, *s.m.flat, *long"


class Filler(dict):
    def __init__(self, rng, depth):
        self.rng, self.depth = rng, depth

    def __missing__(self, kind):
        choices = PARTS[kind][:2] if self.depth <= 0 and kind not in ("name", "constant") else PARTS[kind]
        return self.rng.choice(choices).format_map(Filler(self.rng, self.depth - 1))


def block(rng, depth, in_loop=False):
    """Yield the lines of some statements."""
    for _ in range(rng.randint(1, 4)):
        kind, fill = rng.random(), Filler(rng, 2)
        if kind < 0.5 or not depth:
            yield rng.choice(STATEMENTS + ["items.append({real})"] * 2 * (not in_loop)).format_map(fill)
        elif kind < 0.6:
            yield f"if {fill['test']}:"
            yield "    " + rng.choice([RESULT, *["break", "continue"] * 2 * in_loop])
        else:
            heads = ["if {test}:"] * 3 + [
                "for i in range(3):",
                "for i in range({whole} % 4):",
                "for b in s.v:",
            ]
            head = rng.choice([*heads, "while", *["for i in range(60):"] * (not in_loop)])
            if head == "while":
                yield from (
                    f"left{depth} = 3",
                    f"while left{depth} and {fill['test']}:",
                    f"    left{depth} -= 1",
                )
            else:
                yield head.format_map(fill)
            is_loop = not head.startswith("if")
            yield from (f"    {line}" for line in block(rng, depth - 1, in_loop or is_loop))
            if "60" in head:  # So that rounding errors do not grow.
                yield f"    {CARRIED} = [np.round(each, 3) % 2.0005 for each in ({CARRIED})]"
            if rng.random() < 0.4:
                yield "else:"
                yield from (f"    {line}" for line in block(rng, depth - 1, in_loop))


def random_snippet(seed, has_source=True):
    """Return a function, and its source."""
    rng = random.Random(seed)
    source = START + "".join(f"    {line}\n" for line in (*block(rng, 3), *block(rng, 2), RESULT))
    file, names = f"<random {seed} {has_source}>", {"math": math, "np": np, "LONG": np.cos(np.arange(20))}
    if has_source:
        linecache.cache[file] = 0, None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), names)
    return names["snippet"], source
