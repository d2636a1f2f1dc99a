"""Normal equations, solved to the same bits on every processor, which BLAS and LAPACK do not promise."""

import math

import numpy as np

from .arrays import FloatArray
from .compilation.jit import kernel


def products(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return `first.T @ second`."""
    return np.array([(column[:, None] * second).sum(axis=0) for column in first.T])


@kernel()
def fill_solutions(matrix: FloatArray, ridges: FloatArray, vector: FloatArray, out: FloatArray) -> None:
    """Solve (matrix + diag(ridge)) x = vector for each row of `ridges`, by Cholesky's method.

    The matrix is symmetric. Where the sum is not positive definite, x is not finite.
    """
    size = len(vector)
    # The upper factor, with the vector as its last column.
    factor = np.empty((size, size + 1))
    for trial in range(len(ridges)):
        for row in range(size):
            line, columns = factor[row], range(np.uintp(row), np.uintp(size + 1))
            for column in range(row, size):
                line[column] = matrix[row, column]
            line[row] += ridges[trial, row]
            line[size] = vector[row]
            for earlier in range(row):
                scale = factor[earlier, row]
                for place in columns:
                    line[place] -= scale * factor[earlier, place]
            scale = 1 / math.sqrt(line[row])
            for place in columns:
                line[place] *= scale
        for row in range(size - 1, -1, -1):
            total = factor[row, size]
            for column in range(row + 1, size):
                total -= factor[row, column] * out[trial, column]
            out[trial, row] = total / factor[row, row]
