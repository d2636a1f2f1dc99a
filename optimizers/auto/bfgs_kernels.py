"""The compiled steps of `Bfgs`. Plain loops keep BLAS, and so its number of threads, out of the result.

Fitness is maximised, so `curvature` stands for minus its Hessian, and is positive definite.
"""

import math

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from ...core.compilation.jit import kernel


@kernel(nogil=False)
def conjugate(curvature: FloatArray, apart: BoolArray, directions: FloatArray) -> bool:
    """Fill the rows of `directions` with a basis in which `curvature` is the identity, if there is one.

    Each gene that is `apart` gets its own axis as its direction, and takes no part in the others. The basis
    is the inverse of a Cholesky factor, and so lower triangular.
    """
    genes = len(apart)
    rest = np.empty((genes, genes))
    for row in range(genes):
        for column in range(genes):
            is_cut = row != column and (apart[row] or apart[column])
            rest[row, column] = 0.0 if is_cut else curvature[row, column]
            directions[row, column] = row == column
    for pivot in range(genes):
        if not 0 < rest[pivot, pivot] < math.inf:
            return False
        scale = 1 / math.sqrt(rest[pivot, pivot])
        for column in range(genes):
            rest[pivot, column] *= scale
            directions[pivot, column] *= scale
        for row in range(pivot + 1, genes):
            share = rest[pivot, row]
            for column in range(row, genes):
                rest[row, column] -= share * rest[pivot, column]
            for column in range(pivot + 1):
                directions[row, column] -= share * directions[pivot, column]
    return True


@kernel(nogil=False)
def read_slope(offsets: FloatArray, rises: FloatArray, slope: FloatArray) -> None:
    """Correct a guessed `slope` by the rises in fitness over lower triangular `offsets`, where known."""
    genes = len(slope)
    errors = np.zeros(genes)
    for row in range(genes):
        if math.isfinite(rises[row]) and offsets[row, row] != 0:
            error = rises[row]
            for column in range(row + 1):
                error -= offsets[row, column] * (slope[column] + errors[column])
            errors[row] = error / offsets[row, row]
    for row in range(genes):
        slope[row] += errors[row]


@kernel(nogil=False)
def times(matrix: FloatArray, vector: FloatArray, transposed: bool) -> FloatArray:
    """Return the product of a square matrix, or of its transpose, and a vector."""
    product = np.zeros(len(vector))
    for row in range(len(vector)):
        for column in range(len(vector)):
            product[row] += (matrix[column, row] if transposed else matrix[row, column]) * vector[column]
    return product


@kernel(nogil=False)
def learn(
    curvature: FloatArray, scale: float, drop: FloatArray, bend: float, expected: FloatArray, foreseen: float
) -> None:
    """Make the BFGS update: take out the drop in slope that was `expected`, and put in the true one.

    `bend` and `foreseen` are the products of those drops with the step. `scale` multiplies all that is kept.
    """
    for row in range(len(drop)):
        for column in range(len(drop)):
            kept = curvature[row, column] - expected[row] / foreseen * expected[column]
            curvature[row, column] = scale * kept + drop[row] / bend * drop[column]
