"""The real solutions of q(T) = 0, xᵢ = Rᵢ(T) / q′(T), to any number of digits.

Roots are isolated in integers by continued fractions (Vincent, Akritas and Strzeboński). The
positive roots of p(T) are those of p(T + 1) and of p(1 / (T + 1)), and by Descartes' rule a
polynomial whose coefficients change sign once has just one. So a pair that is nearly real is
never taken for real, and a close pair is never taken for one root.
"""

from collections.abc import Iterator, Sequence
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import accumulate, pairwise

from xlfit.core.lagrange.budget import Budget

Interval = tuple[Fraction, Fraction]


def real_solutions(
    polynomials: Sequence[list[int]], digits: int, budget: Budget
) -> list[list[Decimal]]:
    """Every real solution, from q and the Rᵢ. A coordinate under 10^(−2·digits) is exactly 0."""
    q, *numerators = polynomials
    slope = [value * power for value, power in zip(q, range(len(q) - 1, 0, -1), strict=False)]
    intervals = list(_isolate(q, budget))
    solutions = []
    precision = digits + 40
    while intervals:
        with localcontext(prec=precision):
            rounded = [[+Decimal(value) for value in row] for row in (q, slope, *numerators)]
            unsettled = []
            for interval in intervals:
                budget.spend(len(q) * (20 + 2 * len(rounded)) * (precision / 200) ** 2)
                solution = _solution(rounded, interval, digits, precision)
                if solution is None:
                    unsettled.append(interval)
                else:
                    solutions.append(solution)
        intervals, precision = unsettled, 2 * precision
    return solutions


def _isolate(q: list[int], budget: Budget) -> Iterator[Interval]:
    """One interval for each real root: the root itself, or ends with q < 0 and q > 0."""
    if not q[-1]:
        yield Fraction(0), Fraction(0)
    for side in (1, -1):
        p = [value * side**power for power, value in enumerate(reversed(q))][::-1]
        p = p if p[-1] else p[:-1]
        if _sign_changes(p):
            for start, end in _positive_roots(p, budget):
                yield side * start, side * end


def _positive_roots(q: list[int], budget: Budget) -> Iterator[Interval]:
    beyond = Fraction(2) ** _root_bits(q)
    # p has the roots T of q((aT + b) / (cT + d)), and its sign at each positive T.
    pending = [(q, 1, 0, 0, 1)]
    while pending:
        p, a, b, c, d = pending.pop()
        changes = _sign_changes(p)
        if changes == 1:
            near, far = Fraction(b, d), Fraction(a, c) if c else beyond
            yield (near, far) if p[-1] < 0 else (far, near)
        if changes < 2:
            continue
        budget.spend(len(p) ** 2 * (0.08 + max(map(int.bit_length, p)) / 30_000))
        gap = max(-_root_bits(p[::-1]), 0)
        if gap:
            p = [value << (gap * power) for power, value in enumerate(reversed(p))][::-1]
            a, c = a << gap, c << gap
        above = _shifted(p)
        on_split = not above[-1]
        if on_split:
            yield Fraction(a + b, c + d), Fraction(a + b, c + d)
        pending.append((above[: len(p) - on_split], a, a + b, c, c + d))
        if _sign_changes(above) + on_split < changes:
            pending.append((_shifted(p[::-1])[: len(p) - on_split], b, a + b, d, c + d))


def _sign_changes(p: list[int]) -> int:
    return sum(a != b for a, b in pairwise(value > 0 for value in p if value))


def _root_bits(p: list[int]) -> int:
    """A power of two above every positive root, by Kioustelidis' bound."""
    top = p[0].bit_length() - 1
    opposed = ((k, value) for k, value in enumerate(p) if value and (value > 0) != (p[0] > 0))
    return 1 + max(-((top - value.bit_length()) // k) for k, value in opposed)


def _shifted(p: list[int]) -> list[int]:
    """p(T + 1)."""
    p = list(p)
    for end in range(len(p), 1, -1):
        p[:end] = accumulate(p[:end])
    return p


def _value(p: Sequence[Decimal], at: Decimal) -> Decimal:
    total = Decimal(0)
    for coefficient in p:
        total = total * at + coefficient
    return total


def _size(p: Sequence[Decimal], at: Decimal) -> Decimal:
    """A bound on the sum of the terms' sizes, and so on the rounding error of `_value`."""
    with localcontext(prec=9):
        return len(p) * _value([abs(coefficient) for coefficient in p], abs(at))


def _solution(
    polynomials: Sequence[list[Decimal]], interval: Interval, digits: int, precision: int
) -> list[Decimal] | None:
    """The solution in an interval, or None if the precision cannot vouch for `digits` of it."""
    q, slope, *numerators = polynomials
    rounding = Decimal(10) ** (2 - precision)
    negative, positive = (Decimal(end.numerator) / end.denominator for end in interval)
    root = _refine(q, slope, negative, positive, rounding)
    divisor = _value(slope, root)
    if not divisor:
        return None
    error = rounding * (1 + _size(q, root) / abs(divisor * root) if root else 1) * len(q)
    if error * _size(slope, root) > abs(divisor).scaleb(-digits):
        return None
    solution = []
    for numerator in numerators:
        value, doubt = _value(numerator, root), error * _size(numerator, root)
        if abs(value) <= doubt <= abs(divisor).scaleb(-2 * digits):
            value = Decimal(0)
        elif doubt > abs(value).scaleb(-digits):
            return None
        solution.append(value / divisor)
    return solution


def _refine(
    q: list[Decimal], slope: list[Decimal], negative: Decimal, positive: Decimal, rounding: Decimal
) -> Decimal:
    """Newton's method, with bisection wherever it leaves the bracket or slows down."""
    root, last = (negative + positive) / 2, abs(positive - negative)
    while last > rounding * abs(root):
        value = _value(q, root)
        if last < abs(root).scaleb(-8) and abs(value) <= rounding * _size(q, root):
            break
        if not value:
            break
        negative, positive = (root, positive) if value < 0 else (negative, root)
        low, high = sorted((negative, positive))
        gradient = _value(slope, root)
        guess = root - value / gradient if gradient else low
        if not low < guess < high or 2 * abs(guess - root) > last:
            guess = (low + high) / 2
        root, last = guess, abs(guess - root)
    return root
