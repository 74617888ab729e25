"""The one formula language, for models, constraints and objectives. It never runs typed text."""

from xlfit.core.formula.algebra import add, divide, multiply, negate, power, subtract
from xlfit.core.formula.calculus import differentiate, gradient, linear_terms
from xlfit.core.formula.functions import PERIODIC
from xlfit.core.formula.grammar import CurveValue
from xlfit.core.formula.printer import to_text
from xlfit.core.formula.program import Program, compile_expressions, constant_value
from xlfit.core.formula.reading import Relation, parse, parse_problem, parse_relation
from xlfit.core.formula.tokens import shorten, split_list
from xlfit.core.formula.tree import (
    MINUS_ONE,
    ONE,
    PI,
    ZERO,
    Binary,
    Expression,
    Name,
    Number,
    Unary,
    is_sum,
    names,
    operands,
    rewrite,
    substitute,
    walk,
)

__all__ = [
    "MINUS_ONE", "ONE", "PERIODIC", "PI", "ZERO", "Binary", "CurveValue", "Expression", "Name",
    "Number", "Program", "Relation", "Unary", "add", "compile_expressions", "constant_value",
    "differentiate", "divide", "gradient", "is_sum", "linear_terms", "multiply", "names", "negate",
    "operands", "parse", "parse_problem", "parse_relation", "power", "rewrite", "shorten",
    "split_list", "substitute", "subtract", "to_text", "walk",
]  # fmt: skip
