"""A caller's arrays, checked once at the door."""

import numpy as np
from numpy.typing import ArrayLike

from xlfit.core import limits
from xlfit.core.arrays import Array
from xlfit.core.errors import InputError
from xlfit.core.qp.failures import Constraint, InfeasibleError
from xlfit.core.qp.problem import Problem

# A last bit of single precision is rounding. A typing mistake is far larger.
_ASYMMETRY = 2e-7
# What Solver's users write for no bound.
_NO_BOUND = 1e30
_LARGEST = 1e100


def read_problem(
    quadratic: ArrayLike | None,
    linear: ArrayLike | None,
    a_ineq: ArrayLike | None,
    b_ineq: ArrayLike | None,
    a_eq: ArrayLike | None,
    b_eq: ArrayLike | None,
    lower: ArrayLike | None,
    upper: ArrayLike | None,
    maximize: bool,
) -> Problem:
    """The minimisation that the arguments state. None or NaN in an array is a blank."""
    c = None if linear is None else _blank_as_zero(read_vector(linear, "linear"), "linear")
    if quadratic is not None:
        q = read_symmetric(quadratic, "quadratic")
        size = f"quadratic is {len(q)} × {len(q)}"
        c = np.zeros(len(q)) if c is None else c
        if len(c) != len(q):
            raise InputError(f"linear has {counted(c)}, but {size}; make the sizes agree.")
    elif c is not None and len(c):
        limits.QP_VARIABLES.check(len(c))
        q, size = np.zeros((len(c), len(c))), f"linear has {counted(c)}"
    else:
        raise InputError("There is no objective; give quadratic, linear or both.")
    a, b = _read_rows(a_ineq, b_ineq, "ineq", len(c), size)
    e, f = _read_rows(a_eq, b_eq, "eq", len(c), size)
    limits.QP_CONSTRAINTS.check(len(b) + len(f))
    if maximize:
        q, c = -q, -c
    bounds = read_bounds(lower, upper, len(c), size)
    return Problem.of(q, c, np.concatenate((a, e)), np.concatenate((b, f)), len(b), *bounds)


def _read_array(value: ArrayLike, name: str) -> Array:
    try:
        if np.iscomplexobj(value):
            raise TypeError
        array = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold real numbers, in rows of equal length.") from None
    if array.ndim > 2:
        raise InputError(f"{name} has {array.ndim} dimensions, and may have at most 2.")
    return array


def read_vector(value: ArrayLike, name: str) -> Array:
    array = _read_array(value, name)
    if array.ndim == 2 and min(array.shape) > 1:
        raise InputError(f"{name} must be one row or column, but is {_size(array)}.")
    return array.ravel()


def counted(vector: Array) -> str:
    return "1 value" if len(vector) == 1 else f"{len(vector):,} values"


def _size(matrix: Array) -> str:
    return "{} × {}".format(*matrix.shape)


def _is_ordinary(array: Array) -> bool:
    """Whether there is no blank, and nothing so large that products of it would overflow."""
    flat = array.ravel("K")
    return bool(flat.dot(flat) < _LARGEST**2)


def _blank_as_zero(array: Array, name: str) -> Array:
    if _is_ordinary(array):
        return array
    array = np.where(np.isnan(array), 0.0, array)
    if not _is_ordinary(array):
        raise _too_large(name)
    return array


def _too_large(name: str) -> InputError:
    return InputError(f"The numbers in {name} are too large; keep them well below {_LARGEST:.0E}.")


def require_filled(vector: Array, name: str) -> None:
    if not _is_ordinary(vector):
        blank = np.isnan(vector)
        if not blank.any():
            raise _too_large(name)
        raise InputError(f"Value {blank.argmax() + 1} of {name} is blank; enter a number, even 0.")


def read_symmetric(value: ArrayLike, name: str) -> Array:
    """A symmetric matrix, where one blank triangle mirrors the other."""
    matrix = np.atleast_2d(_read_array(value, name))
    if matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise InputError(f"{name} must be square, but is {_size(matrix)}.")
    limits.QP_VARIABLES.check(len(matrix))
    if not np.count_nonzero(matrix != matrix.T):
        return np.ascontiguousarray(_blank_as_zero(matrix, name))
    blank, below = np.isnan(matrix), np.tri(len(matrix), k=-1, dtype=bool)
    if blank[below].all() or blank.T[below].all():
        matrix = np.where(blank, matrix.T, matrix)
    matrix = _blank_as_zero(matrix, name)
    mean = matrix / 2 + matrix.T / 2
    root = np.sqrt(np.abs(mean.diagonal()))
    uneven = np.abs(matrix - mean) > _ASYMMETRY / 2 * np.maximum(np.outer(root, root), np.abs(mean))
    if uneven.any():
        i, j = np.unravel_index(uneven.argmax(), uneven.shape)
        raise InputError(
            f"{name} is not symmetric: row {i + 1}, column {j + 1} is {matrix[i, j]:.9g} but"
            f" row {j + 1}, column {i + 1} is {matrix[j, i]:.9g}; make them equal, or leave"
            " one whole triangle blank."
        )
    return mean


def _read_rows(
    matrix: ArrayLike | None, right: ArrayLike | None, suffix: str, n: int, size: str
) -> tuple[Array, Array]:
    a_name, b_name = f"a_{suffix}", f"b_{suffix}"
    a = np.empty(0) if matrix is None else _read_array(matrix, a_name)
    b = np.empty(0) if right is None else read_vector(right, b_name)
    if not (a.size or b.size):
        return np.empty((0, n)), b
    if not (a.size and b.size):
        given, missing = (a_name, b_name) if a.size else (b_name, a_name)
        raise InputError(f"{given} is given but {missing} is empty; give both or neither.")
    a = a.reshape(-1, 1) if a.ndim < 2 else a
    if a.shape == (n, 1):
        a = a.T
    if a.shape[1] != n:
        raise InputError(f"{a_name} is {_size(a)}, but {size}; give it a column per variable.")
    if len(a) != len(b):
        raise InputError(
            f"{a_name} is {_size(a)}, but {b_name} has {counted(b)}; give one for each row."
        )
    require_filled(b, b_name)
    return _blank_as_zero(a, a_name), b


def read_bounds(
    lower: ArrayLike | None, upper: ArrayLike | None, n: int, size: str
) -> tuple[Array, Array]:
    low, high = np.full(n, -np.inf), np.full(n, np.inf)
    for name, value, bound, sign in (("lower", lower, low, -1.0), ("upper", upper, high, 1.0)):
        if value is None:
            continue
        given = read_vector(value, name)
        if len(given) not in (1, n):
            raise InputError(
                f"{name} has {counted(given)}, but {size}; give one number, or one for each."
            )
        outward = sign * given
        if np.count_nonzero(outward <= -_LARGEST):
            raise _too_large(name)
        np.copyto(bound, given, where=outward < _NO_BOUND)
    if np.count_nonzero(low > high):
        # Bounds such as 0.1 + 0.2 and 0.3 look equal in a cell, and are meant to be.
        crossed = low - high > 1e-15 * np.abs(low)
        if crossed.any():
            index = int(crossed.argmax())
            raise InfeasibleError.among([Constraint("lower", index), Constraint("upper", index)])
        low = np.minimum(low, high)
    return low, high
