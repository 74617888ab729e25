"""Seeded programmes that are built around a known outcome, and a check that shares no code."""

from dataclasses import dataclass, replace

import numpy as np

import xlfit


@dataclass(frozen=True)
class Case:
    q: np.ndarray
    c: np.ndarray
    a: np.ndarray
    b: np.ndarray
    e: np.ndarray
    f: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    x: np.ndarray
    """An optimum, or else a point that the case was built around."""

    @property
    def arguments(self):
        return self.q, self.c, self.a, self.b, self.e, self.f, self.lower, self.upper

    def solve(self):
        return xlfit.solve_qp(*self.arguments)

    def objective(self, x):
        return x @ self.q @ x / 2 + self.c @ x


def numbers(rng, style, *shape):
    if style == "whole":
        return rng.integers(-3, 4, shape).astype(float)
    return rng.normal(size=shape) * (rng.random(shape) < (0.35 if style == "sparse" else 1))


def solvable(rng, most=12, rank=None, degenerate=True):
    """x and its multipliers are chosen first, and the data made to fit the KKT conditions."""
    n = int(rng.integers(1, most + 1))
    style = rng.choice(["whole", "sparse", "dense"]) if degenerate else "dense"
    rank = rng.choice([0, rng.integers(0, n + 1), n + 2]) if rank is None else rank
    root = numbers(rng, style, n, rank)
    q, x = root @ root.T, numbers(rng, style, n)
    m, p = (rng.integers(0, 2 * n + 1), rng.integers(0, n // 2 + 1))
    a, e = numbers(rng, style, m, n), numbers(rng, style, p, n)
    if degenerate and m and rng.random() < 0.5:
        a = np.vstack((a, a[:2], 2 * a[:1], -a[-1:], np.zeros((1, n))))
    if degenerate and p and rng.random() < 0.5:
        e = np.vstack((e, e[:1], e.sum(axis=0), np.zeros((1, n))))

    def amounts(size, share):
        return rng.integers(1, 9, size) / 4 * (rng.random(size) < share)

    slack = amounts(len(a), rng.choice([0.3, 0.8]))
    below, above = amounts(n, 0.6), amounts(n, 0.8)
    share = 0.7 if degenerate else 1
    pulls = amounts(len(a), share) * (slack == 0), numbers(rng, style, len(e))
    push = amounts(n, share) * (below == 0) - amounts(n, share) * (above == 0)
    lower = np.where((below > 0) & (rng.random(n) < 0.5), -np.inf, x - below)
    upper = np.where((above > 0) & (rng.random(n) < 0.5), np.inf, x + above)
    c = push - q @ x - pulls[0] @ a - pulls[1] @ e
    return Case(q, c, a, a @ x + slack, e, e @ x, lower, upper, x)


def infeasible(rng, gap, most=12):
    """One more row, which is a sum of binding ones turned round and moved by `gap`."""
    case = solvable(rng, most)
    extra = numbers(rng, "dense", int(rng.integers(1, 4)), len(case.x))
    a = np.vstack((extra, -rng.uniform(0.5, 2, len(extra)) @ extra))
    b = a @ case.x
    b[-1] -= gap * (1 + np.abs(a[-1]) @ np.abs(case.x))
    return replace(case, a=np.vstack((case.a, a)), b=np.concatenate((case.b, b)))


def unbounded(rng, most=12):
    """Whole numbers, so that the direction v is flat and feasible exactly."""
    n = int(rng.integers(2, most + 1))
    v, x = numbers(rng, "whole", 2, n)
    v[0] = 1.0

    def across(count):
        rows = numbers(rng, "whole", count, n)
        rows[:, 0] -= rows @ v
        return rows

    root, e, a = (across(rng.integers(0, k)) for k in (n + 2, n // 2 + 1, 2 * n))
    a[:, 0] -= rng.integers(0, 2, len(a))
    c = across(1)[0]
    c[0] -= rng.choice([1, 2.0**-10])
    lower = np.where((v >= 0) & (rng.random(n) < 0.6), x - rng.integers(0, 2, n), -np.inf)
    upper = np.where((v <= 0) & (rng.random(n) < 0.6), x + rng.integers(0, 2, n), np.inf)
    return Case(root.T @ root, c, a, a @ x + rng.integers(0, 3, len(a)), e, e @ x, lower, upper, x)


def convex_on_equalities(rng, most=12):
    """Terms that vanish where the equalities and fixed variables hold make Q indefinite."""
    case = solvable(rng, most)
    fixed = np.eye(len(case.x))[case.lower == case.upper]
    rows = np.vstack((case.e, fixed))
    cross = numbers(rng, "whole", *rows.shape).T @ rows
    change = cross + cross.T - rows.T @ rows
    # What is left of the change in the gradient is a mix of those rows.
    return replace(case, q=case.q + change, c=case.c - change @ case.x)


def nonconvex(rng, most=12):
    n = int(rng.integers(2, most + 1))
    vectors = np.linalg.qr(rng.normal(size=(n, n)))[0]
    values = rng.uniform(0.1, 1, n)
    values[0] = -(10 ** rng.uniform(-3, 0))
    q, none = vectors * values @ vectors.T, np.empty((0, n))
    box = np.ones(n)
    return Case((q + q.T) / 2, rng.normal(size=n), none, box[:0], none, box[:0], -box, box, 0 * box)


def rescaled(rng, case):
    """Variables and rows in units over six orders of magnitude, and the objective over 14."""
    u, r, s = (10 ** rng.uniform(-3, 3, len(v)) for v in (case.x, case.b, case.f))
    cost = 10 ** rng.uniform(-7, 7)
    return Case(
        case.q * np.outer(u, u) * cost, case.c * u * cost, case.a * u * r[:, None], case.b * r,
        case.e * u * s[:, None], case.f * s, case.lower / u, case.upper / u, case.x / u,
    )  # fmt: skip


def assert_optimal(case, result, tolerance=1e-9):
    x = result.x
    assert (case.lower <= x).all() and (x <= case.upper).all()
    size = np.maximum(np.abs(x), np.abs(case.x))
    assert (case.a @ x - case.b <= tolerance * (np.abs(case.a) @ size + np.abs(case.b))).all()
    assert (np.abs(case.e @ x - case.f) <= tolerance * (np.abs(case.e) @ size)).all()
    terms = size @ np.abs(case.q) @ size + np.abs(case.c) @ size
    assert abs(case.objective(x) - case.objective(case.x)) <= tolerance * terms
    assert abs(result.objective - case.objective(x)) <= tolerance * terms

    groups = result.inequalities, result.equalities, result.lower, result.upper
    normals = np.vstack((case.a, case.e, np.eye(len(x)), np.eye(len(x))))
    multipliers = np.concatenate([group.multiplier for group in groups])
    gradient = case.q @ x + case.c + multipliers @ normals
    terms = np.abs(case.q) @ size + np.abs(case.c) + np.abs(multipliers) @ np.abs(normals)
    assert (np.abs(gradient) <= tolerance * terms).all()
    assert (result.inequalities.multiplier >= 0).all() and (result.upper.multiplier >= 0).all()
    assert (result.lower.multiplier <= 0).all()
    assert all((group.multiplier[~group.binding] == 0).all() for group in groups)
