"""Lets kernels draw from a NumPy generator, without unpacking it at each call."""

import numpy as np
from numba import types
from numba.experimental import structref

from ..core.compilation.jit import kernel


@structref.register
class _HeldGeneratorType(types.StructRef):
    pass


class HeldGenerator(structref.StructRefProxy):
    """A NumPy generator, unpacked once: passing the generator itself to a kernel costs 5 µs a call."""

    rng: np.random.Generator
    is_constant = True  # The loop saves the generator itself.


structref.define_proxy(HeldGenerator, _HeldGeneratorType, ["rng"])


@kernel(nogil=False)
def hold(rng: np.random.Generator) -> HeldGenerator:
    """Make a generator cheap to pass to kernels. It and they go on from each other's draws."""
    return HeldGenerator(rng)
