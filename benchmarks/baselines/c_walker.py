"""Compiles and loads walker.c, and the other C files here."""

import ctypes
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np


@cache
def c_fitness(neurons: int = 3, angle_sensor: bool = False) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from `(n, genes)` genomes to `(n,)` fitness, compiled for this size of network."""
    return compiled_fitness("walker.c", f"-DNEURONS={neurons}", f"-DSENSOR={angle_sensor:d}")


def compiled_fitness(file: str, *options: str) -> Callable[[np.ndarray], np.ndarray]:
    """Return the function `evaluate` of one of the C files here."""
    command = [os.environ.get("CC", "cc"), "-O3", "-march=native", "-shared", "-fPIC", *options]
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "baseline.so")
        subprocess.run([*command, Path(__file__).with_name(file), "-o", library, "-lm"], check=True)
        evaluate = ctypes.CDLL(str(library)).evaluate
    doubles = np.ctypeslib.ndpointer(np.float64, flags="C")
    evaluate.argtypes, evaluate.restype = [doubles, ctypes.c_long, doubles], None

    def fitness(genomes: np.ndarray) -> np.ndarray:
        results = np.empty(len(genomes))
        evaluate(genomes, len(genomes), results)
        return results

    return fitness
