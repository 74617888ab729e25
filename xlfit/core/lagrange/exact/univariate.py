"""Finitely many solutions, as the roots of one polynomial with integer coefficients.

Let t be a linear form that takes a different value at each solution, and ℓ a random linear
functional on the polynomials modulo the ideal. The sequence ℓ(tᵏ) obeys the recurrence of t's
minimal polynomial μ, which Euclid's algorithm recovers. For any polynomial v,

    Σ ℓ(v·tᵏ) / Tᵏ⁺¹ = G_v(T) / μ(T),

and at a root of μ the poles of highest order give v = G_v / G₁, even at a multiple solution
(Bostan, Salvy and Schost). With q the square-free part of μ, the result is Rouillier's form

    q(T) = 0,   xᵢ = Rᵢ(T) / q′(T),   where Rᵢ = q′·G_xᵢ / G₁ mod q,

whose coefficients are small. It is found modulo more and more primes, until it can be lifted.
"""

from collections.abc import Sequence
from random import Random

import numpy as np

from xlfit.core.lagrange.budget import Budget, ExhaustedError
from xlfit.core.lagrange.exact.groebner import Basis
from xlfit.core.lagrange.exact.modular import PRIME_BITS, Fields, Residues, to_integers
from xlfit.core.lagrange.polynomial import VARIABLES

_MOST_SOLUTIONS = 1000
_MOST_PRIMES = 3000
_LARGEST_BATCH = 64


class Quotient:
    """The polynomials modulo an ideal with finitely many solutions.

    The first `size` variables are wanted, and determine any others.
    """

    def __init__(self, basis: Basis, size: int, budget: Budget) -> None:
        self._basis, self._budget = basis, budget
        self._staircase = basis.staircase(_MOST_SOLUTIONS)
        variables = VARIABLES[:size]
        inside = set(self._staircase)
        border = sorted({m + v for m in inside for v in variables} - inside)
        # The number −1 is a coefficient of 1, which `_normal_forms` appends to the store.
        self._matrix, _ = basis.matrix([(-1, [monomial]) for monomial in border], inside)
        row = {monomial: index for index, monomial in enumerate(self._staircase + border)}
        self._products = np.array([[row[m + v] for m in self._staircase] for v in variables])
        random = Random(0)
        self._functional = [random.getrandbits(PRIME_BITS) for _ in self._staircase]
        budget.spend(self._cost(basis.fields.count))
        forms = self._normal_forms(basis.store, basis.fields)
        self._form, self._first = self._separate(forms, random)

    @property
    def count(self) -> int:
        """Of distinct complex solutions."""
        return len(self._first) - 1

    def lift(self) -> list[list[int]]:
        """The coefficients of q, then of each Rᵢ, with the leading ones first."""
        images, primes = [self._first], [self._basis.fields.primes]
        used = self._basis.fields.count
        # Most problems need about a prime for each solution.
        if self._basis.cost(self.count) + self._cost(self.count) > self._budget.left:
            raise ExhaustedError
        while used < _MOST_PRIMES:
            goal = used + max(used // 2, min(4 * self.count, _LARGEST_BATCH), 10)
            while used < min(goal, _MOST_PRIMES):
                fields = Fields(used, min(goal - used, _LARGEST_BATCH))
                self._budget.spend(self._basis.cost(fields.count) + self._cost(fields.count))
                forms = self._normal_forms(self._basis.replay(fields), fields)
                _, image = self._represent(self._form, forms, fields)
                if image.shape[:2] != self._first.shape[:2]:
                    raise ExhaustedError
                images.append(image[:, :, fields.lucky])
                primes.append(fields.primes[fields.lucky])
                used += fields.count
            residues = np.concatenate(images, axis=2).transpose(1, 0, 2)
            self._budget.spend(0.1 * used**2)
            integers = to_integers(residues.reshape(-1, residues.shape[2]), np.concatenate(primes))
            if integers is not None:
                length = self.count + 1
                return [integers[at : at + length] for at in range(0, len(integers), length)]
        raise ExhaustedError

    def _cost(self, primes: int) -> float:
        size = len(self._staircase)
        return self._matrix.cost(primes) + size * (120 + primes * size * (0.04 + 0.0007 * size))

    def _normal_forms(self, store: Sequence[Residues], fields: Fields) -> Residues:
        """Each monomial of the staircase and of its border, in terms of the staircase."""
        border, _ = self._matrix.reduce([*store, np.ones((1, fields.count), np.int64)], fields)
        identity = np.eye(len(self._staircase), dtype=np.int64)
        return np.concatenate([identity[:, :, None].repeat(fields.count, axis=2), border])

    def _separate(self, forms: Residues, random: Random) -> tuple[list[int], Residues]:
        """A form with small weights that does as well as a random one, and its image."""
        size, fields = len(self._products), self._basis.fields
        candidates = [[(slot + 1) ** 2 + (slot > 1) for slot in range(size)]]
        candidates += [[random.randint(1, 1 << bits) for _ in range(size)] for bits in (7, 12, 20)]
        best = None
        for form in candidates:
            order, image = self._represent(form, forms, fields)
            if best is None and len(image) <= len(self._staircase):
                generic = [random.getrandbits(PRIME_BITS - 1) for _ in range(size)]
                generic_order, generic_image = self._represent(generic, forms, fields)
                best = generic_order, len(generic_image)
            if best in (None, (order, len(image))) and fields.lucky.all():
                return form, image
            self._budget.spend(self._cost(fields.count))
        raise ExhaustedError

    def _represent(self, form: list[int], forms: Residues, fields: Fields) -> tuple[int, Residues]:
        """The degree of μ, and q beside each Rᵢ: by power, then by polynomial, then by prime."""
        size, primes = len(self._staircase), fields.primes
        times_form = sum(w * forms[rows] for w, rows in zip(form, self._products, strict=True))
        by_prime = np.ascontiguousarray((times_form % primes).transpose(2, 0, 1))
        # Entry k is the functional ℓ(tᵏ·) on the staircase, whose last monomial is 1.
        powers = np.empty((2 * size, fields.count, size), np.int64)
        powers[0] = fields.reduce(self._functional).T
        for k in range(1, 2 * size):
            np.remainder(
                np.einsum("pij,pj->pi", by_prime, powers[k - 1]), primes[:, None], powers[k]
            )
        shift = np.zeros((2 * size + 1, fields.count), np.int64)
        shift[0] = 1
        minimal = fields.euclid(shift, powers[:, :, -1], size)[1]
        order = len(minimal) - 1
        values = forms[[size - 1, *self._products[:, -1]]]
        sequences = np.einsum("kpj,vjp->kvp", powers[:order], values) % primes
        squarefree = fields.monic(fields.euclid(minimal, fields.derivative(minimal), 0)[1])
        numerators = fields.remainder(fields.convolve(minimal, sequences)[:order], squarefree)
        unit, inverse = fields.euclid(squarefree, numerators[:, 0], 1)
        if not len(unit):
            raise ExhaustedError
        slope = fields.derivative(squarefree) * fields.inverse(unit[0]) % primes
        weight = fields.remainder(fields.convolve(inverse, slope[:, None]), squarefree)[:, 0]
        image = np.zeros((len(squarefree), len(values), fields.count), np.int64)
        image[:, 0] = squarefree
        image[1:, 1:] = fields.remainder(fields.convolve(weight, numerators[:, 1:]), squarefree)
        return order, image
