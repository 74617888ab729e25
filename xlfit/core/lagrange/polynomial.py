"""Sparse polynomials, as dictionaries from monomial to coefficient.

The monomial with exponents e is the integer (Σeᵢ)·Bᴺ − Σeᵢ·Bⁱ, for N slots of base B. Adding
two multiplies them, comparing them is the graded reverse lexicographic order, and a divides b
when no slot of a − b has borrowed. The constant monomial is 0.
"""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache
from math import gcd
from typing import TypeVar

import numpy as np

from xlfit.core.arrays import Array
from xlfit.core.lagrange.budget import Budget, ExhaustedError

Coefficient = TypeVar("Coefficient", int, Decimal)
Polynomial = dict[int, int]

SLOTS = 12
HIGHEST_DEGREE = 250

_BITS = 10
_TOP = SLOTS * _BITS
_SLOT = (1 << _BITS) - 1
BORROWS = sum(1 << (_BITS * slot + _BITS - 1) for slot in range(SLOTS))
VARIABLES = tuple((1 << _TOP) - (1 << (_BITS * slot)) for slot in range(SLOTS))


def degree(monomial: int) -> int:
    return -(-monomial >> _TOP)


@lru_cache(maxsize=1 << 14)
def exponents(monomial: int) -> tuple[int, ...]:
    return tuple((-monomial >> shift) & _SLOT for shift in range(0, _TOP, _BITS))


def divides(small: int, large: int) -> bool:
    return not (small - large) & BORROWS


def common_multiple(first: int, second: int) -> int:
    """The least one: `first`, raised in each slot where `second` is higher."""
    excess = (BORROWS + first - second) & ((1 << _TOP) - 1)
    higher = excess & BORROWS
    excess &= higher - (higher >> (_BITS - 1))
    # Casting out B − 1 sums the slots.
    return first + ((excess % _SLOT) << _TOP) - excess


def combine(weights: Iterable[int], polynomials: Iterable[Polynomial]) -> Polynomial:
    total: Polynomial = {}
    for weight, polynomial in zip(weights, polynomials, strict=True):
        if weight:
            for monomial, value in polynomial.items():
                total[monomial] = total.get(monomial, 0) + weight * value
    return {monomial: value for monomial, value in total.items() if value}


def multiply(first: Polynomial, second: Polynomial, budget: Budget) -> Polynomial:
    if not (first and second):
        return {}
    words = 1 + max(map(int.bit_length, (*first.values(), *second.values()))) // 256
    budget.spend(0.2 * len(first) * len(second) * words**2)
    if degree(max(first) + max(second)) > HIGHEST_DEGREE:
        raise ExhaustedError
    product: Polynomial = {}
    for left, a in first.items():
        for right, b in second.items():
            monomial = left + right
            product[monomial] = product.get(monomial, 0) + a * b
    return {monomial: value for monomial, value in product.items() if value}


def derivative(polynomial: dict[int, Coefficient], slot: int) -> dict[int, Coefficient]:
    return {
        monomial - VARIABLES[slot]: power * value
        for monomial, value in polynomial.items()
        if (power := exponents(monomial)[slot])
    }


def content(polynomial: Polynomial) -> int:
    """The coefficients' common divisor, with the sign of the leading one."""
    divisor = gcd(*polynomial.values())
    return divisor if polynomial[max(polynomial)] > 0 else -divisor


def primitive(polynomial: Polynomial) -> Polynomial:
    divisor = content(polynomial) if polynomial else 1
    return {monomial: value // divisor for monomial, value in polynomial.items()}


def is_linear(polynomial: Polynomial) -> bool:
    return max(polynomial, default=0) <= VARIABLES[0]


def echelon(polynomials: Iterable[Polynomial]) -> dict[int, Polynomial]:
    """A basis of their span by leading monomial, which is absent from all the others."""
    rows: dict[int, Polynomial] = {}
    for polynomial in polynomials:
        for lead, row in rows.items():
            if lead in polynomial:
                polynomial = combine((row[lead], -polynomial[lead]), (polynomial, row))
        if polynomial:
            polynomial = primitive(polynomial)
            new = max(polynomial)
            for lead, row in rows.items():
                if new in row:
                    rows[lead] = primitive(combine((polynomial[new], -row[new]), (row, polynomial)))
            rows[new] = polynomial
    return rows


def minors(rows: Sequence[Sequence[Polynomial]], budget: Budget) -> list[Polynomial]:
    """The nonzero determinants that use every row. They all vanish where the rows are dependent."""
    found: dict[int, Polynomial] = {0: {0: 1}}
    for row in rows:
        terms: dict[int, list[tuple[int, Polynomial]]] = {}
        for used, minor in found.items():
            for column, entry in enumerate(row):
                if entry and not used >> column & 1:
                    sign = -1 if (used >> column).bit_count() % 2 else 1
                    term = sign, multiply(entry, minor, budget)
                    terms.setdefault(used | 1 << column, []).append(term)
        sums = {used: combine(*zip(*parts, strict=True)) for used, parts in terms.items()}
        found = {used: minor for used, minor in sums.items() if minor}
    return list(found.values())


def balance(logarithms: Iterable[dict[int, float]], size: int) -> Array:
    """The logarithm of each variable's unit that best evens out every polynomial's terms.

    `logarithms` holds those of the coefficients' sizes.
    """
    tables = [
        np.array([(*exponents(monomial)[:size], value) for monomial, value in each.items()])
        for each in logarithms
        if each
    ]
    table = np.vstack([np.zeros(size + 1), *(rows - rows.mean(axis=0) for rows in tables)])
    return np.asarray(np.linalg.lstsq(table[:, :-1], -table[:, -1], rcond=1e-9)[0], float)
