"""Arithmetic modulo many primes at once, and the way back to rational numbers.

An array's last axis runs over the primes. They are below 2²⁶, so that 2,000 products can be
summed in 64 bits before reducing. A polynomial in one variable has its leading coefficient first.
"""

from collections.abc import Sequence
from functools import cache
from math import isqrt, prod
from operator import mul

import numpy as np
from numpy.typing import NDArray

Residues = NDArray[np.int64]

PRIME_BITS = 26
SAFE_SUM = 2000

# A reconstruction must be this many bits smaller than chance would make it.
_MARGIN = 32


@cache
def _primes() -> Residues:
    top, width = 1 << PRIME_BITS, 1 << 16
    is_prime = np.ones(width, bool)
    is_small_prime = np.ones(isqrt(top), bool)
    for divisor in range(2, isqrt(top)):
        if is_small_prime[divisor]:
            is_small_prime[::divisor] = False
            is_prime[top % divisor :: divisor] = False
    return top - np.flatnonzero(is_prime).astype(np.int64)


class Fields:
    """A run of the primes. One is `lucky` until it divides a number that we must divide by."""

    def __init__(self, start: int, count: int) -> None:
        self.primes = _primes()[start : start + count]
        self.count = len(self.primes)
        self.lucky = np.ones(self.count, bool)
        self._list: list[int] = self.primes.tolist()

    def reduce(self, integers: Sequence[int]) -> Residues:
        fits = max(map(abs, integers)) < 1 << 62
        column = np.array(integers, np.int64 if fits else object)[:, None]
        return np.asarray(column % self.primes, np.int64)

    def inverse(self, values: Residues) -> Residues:
        self.lucky &= values != 0
        pairs = zip(values.tolist(), self._list, strict=True)
        return np.array([pow(value or 1, -1, prime) for value, prime in pairs], np.int64)

    def monic(self, polynomial: Residues) -> Residues:
        return np.asarray(polynomial * self.inverse(polynomial[0]) % self.primes, np.int64)

    def derivative(self, polynomial: Residues) -> Residues:
        return polynomial[:-1] * np.arange(len(polynomial) - 1, 0, -1)[:, None] % self.primes

    def convolve(self, factor: Residues, polynomials: Residues) -> Residues:
        """One polynomial times several, which lie along the middle axis."""
        length = len(polynomials)
        product = np.zeros((len(factor) + length - 1, *polynomials.shape[1:]), np.int64)
        for shift, coefficient in enumerate(factor):
            product[shift : shift + length] += coefficient * polynomials
        return product % self.primes

    def remainder(self, polynomials: Residues, monic: Residues) -> Residues:
        """Of several polynomials, which lie along the middle axis."""
        rest, size = polynomials.copy(), len(monic) - 1
        tail = monic[1:, None]
        for top in range(len(rest) - size):
            rest[top + 1 : top + 1 + size] -= rest[top] % self.primes * tail
        return rest[-size:] % self.primes

    def euclid(self, first: Residues, second: Residues, below: int) -> tuple[Residues, Residues]:
        """The first remainder r of degree under `below`, and v with v·second ≡ r (mod first)."""
        size = len(first)
        # Each row holds a remainder, right-aligned, above its cofactor. One step updates both.
        old, new = np.zeros((2, 2, size, self.count), np.int64)
        old[0], new[0, size - len(second) :], new[1, -1] = first, second, 1
        high, low = 0, _leading(new[0], 0)
        while size - low > below:
            while high <= low:
                self.lucky &= new[0, low] != 0
                factor, shift = old[0, high].copy(), low - high
                old *= new[0, low]
                old[:, : size - shift] -= factor * new[:, shift:]
                old %= self.primes
                high = _leading(old[0], high + 1)
            old, new, high, low = new, old, low, high
        return new[0, low:], new[1, _leading(new[1], 0) :]


def _leading(polynomial: Residues, start: int) -> int:
    while start < len(polynomial) and not np.count_nonzero(polynomial[start]):
        start += 1
    return start


def to_integers(residues: Residues, primes: Residues) -> list[int] | None:
    """The fractions with these residues, times their common denominator.

    None if there are too few primes to tell. The Chinese remainder theorem gives each fraction
    modulo the primes' product M. Euclid's algorithm on M and that number then finds the
    denominator, if numerator and denominator are both below √M.
    """
    moduli: list[int] = primes.tolist()
    modulus = prod(moduli)
    units = [(rest := modulus // prime) * pow(rest % prime, -1, prime) for prime in moduli]
    bound = isqrt(modulus >> _MARGIN)
    denominator, integers = 1, list[int]()
    for row in residues:
        old, new = modulus, sum(map(mul, units, row.tolist())) * denominator % modulus
        old_factor, factor = 0, 1
        while new > bound:
            quotient, rest = divmod(old, new)
            old, new, old_factor, factor = new, rest, factor, old_factor - quotient * factor
        denominator *= abs(factor)
        if denominator > bound:
            return None
        if abs(factor) > 1:
            integers = [integer * abs(factor) for integer in integers]
        integers.append(new if factor > 0 else -new)
    return integers
