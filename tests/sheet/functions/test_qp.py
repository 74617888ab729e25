import numpy as np
import pytest

import xlfit
from tests.support import column, failure
from xlfit import CellError
from xlfit.core import limits

_ = None
Q = [[2, 1], [1, 2]]
MIX = (_, [3, 5], [[1, 0], [0, 2], [3, 2]], [4, 12, 18], _, _, 0, _, "maximize=TRUE")
RISKS, RETURNS = np.diag([0.01, 0.04, 0.09]), [0.04, 0.08, 0.12]


def labelled(*arguments):
    return {row[0]: row[1:] for row in xlfit.call("QP_REPORT", *arguments)}


def padded(rows, length=20_000):
    return rows + [[_] * len(rows[0])] * (length - len(rows))


def test_drying_time_as_a_qp():
    q = [[9, 36, 204], [36, 204, 1296], [204, 1296, 8772]]
    found = column("QP_SOLVE", q, [-72.1, -266.6, -1515.4])
    y = [11.0, 9.4, 9.1, 7.0, 6.2, 7.1, 6.6, 7.5, 8.2]
    assert found == pytest.approx(np.polyfit(range(9), y, 2)[::-1], rel=1e-11)
    assert [float(f"{c:.4g}") for c in found] == [11.15, -1.806, 0.1803]


def test_a_singular_covariance_is_reported_as_not_unique():
    arguments = ([[0.04, 0.04, 0], [0.04, 0.04, 0], [0, 0, 0.01]], _, _, _, [[1, 1, 1]], 1, 0)
    x = column("QP_SOLVE", *arguments)
    assert [x[0] + x[1], x[2]] == pytest.approx([0.2, 0.8], rel=1e-15)
    report = labelled(*arguments)
    assert report["Unique"][0] is False
    assert "not unique" in report["Note"][0]


def test_a_saddle_is_not_called_optimal():
    assert "nonconvex" in failure("#NUM!", "QP_SOLVE", [[4, 0], [0, -6]], _, _, _, _, _, -1, 2)


def test_an_unreachable_target_spoils_only_its_row():
    header, far, near = xlfit.call("QP_FRONTIER", RISKS, RETURNS, [0.13, 0.11])
    assert header == ["Return", "Volatility", "w1", "w2", "w3"]
    assert near[2] == 0
    assert near == pytest.approx([0.11, 0.053125**0.5, 0, 0.25, 0.75], rel=1e-14)
    assert far == [CellError("#NUM!")] * 5
    assert "0.12" in far[0].reason


def test_the_default_frontier_runs_from_least_variance_to_highest_return():
    rows = xlfit.call("QP_FRONTIER", RISKS, RETURNS)[1:]
    assert len(rows) == 25
    assert rows[0][2:] == pytest.approx(np.array([36, 9, 4]) / 49, rel=1e-14)
    assert rows[-1] == [0.12, 0.3, 0, 0, 1]
    assert xlfit.call("QP_FRONTIER", RISKS, RETURNS, -1)[1] == rows[0]


def test_the_report_of_a_product_mix():
    report = labelled(*MIX)
    assert [report[key][0] for key in ("Status", "Objective", "Unique", "x1", "x2")] == [
        "Optimal", 36, True, 2, 6,
    ]  # fmt: skip
    assert report["Constraint"][:6] == [
        "Value", "Limit", "Slack", "Binding", "Multiplier", "Shadow price",
    ]  # fmt: skip
    assert report["Inequality 1"] == [2, 4, 2, False, 0, 0, 0, 0]
    assert report["Inequality 2"] == [12, 12, 0, True, -1.5, 1.5, 1.5, 1.5]
    assert report["x2 lower bound"][:4] == [6, 0, 6, False]
    assert report["KKT stationarity"][0] < 1e-14
    assert "x1 upper bound" not in report and "Note" not in report


def test_a_repeated_constraint_has_one_sided_prices():
    report = labelled(_, -1, [1, 1], [2, 2], _, _, 2)
    assert report["Inequality 1"][-2:] == [0, "infeasible"]
    assert "overlap" in report["Note"][0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((Q, _, [[1, 1]], 1, _, _, 1), "inequality 1 and the lower bounds of x1 and x2 conflict"),
        ((Q, _, _, _, [[1, 1], [2, 2]], [1, 3]), "equality 1 and equality 2 conflict"),
        ((Q, _, [[0, 0]], -1), "inequality 1 can never hold"),
        ((Q, _, _, _, _, _, [0, 2], 1), "the lower bound of x2 and the upper bound of x2"),
        ((_, [1, -1], [[1, 1]], 1), "unbounded"),
        ((_, [0, -1], _, _, _, _, 0, 1e30), "x2 rises"),
        ((Q, _, _, _, _, _, _, _, "maximize=TRUE"), "nonconvex"),
    ],
)
def test_each_lack_of_an_answer_has_its_reason(arguments, words):
    assert words in failure("#NUM!", "QP_SOLVE", *arguments)
    assert words in xlfit.call("QP_REPORT", *arguments)[1][0]


def test_a_long_conflict_fits_a_cell():
    n = 300
    chain = np.eye(n, n + 1) - np.eye(n, n + 1, 1)
    ends = [1] + [_] * n, [_] * n + [0]
    reason = failure("#NUM!", "QP_SOLVE", np.eye(n + 1), _, chain, np.zeros(n), _, _, *ends)
    assert len(reason) < 255 and "upper bound of x301" in reason


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([[2, 1], [0, 2]],), "row 1, column 2 is 1 but row 2, column 1 is 0"),
        (([[1e9, 0, 0], [0, 2e-9, 1e-9], [0, 0, 2e-9]],), "not symmetric"),
        (([[2, 1, _], [_, 2, _], [1, _, 2]],), "not symmetric"),
        (([[2, 1, 0], [1, 2, 0]],), "2 × 3"),
        ((Q, [1, 2, 3]), "linear has 3 values, but quadratic is 2 × 2"),
        ((Q, Q), "one row or column"),
        ((Q, _, [[1, 1, 1]], 1), "a_ineq is 1 × 3"),
        ((Q, _, Q, 1), "b_ineq has 1 value"),
        ((Q, _, Q), "b_ineq is empty"),
        ((Q, _, _, _, _, 1), "a_eq is empty"),
        ((Q, _, Q, [1, _]), "Value 2 of b_ineq is blank"),
        ((Q, _, Q, [_, 1]), "Value 1 of b_ineq is blank"),
        ((Q, _, _, _, Q, [_, _]), "Value 1 of b_eq is blank"),
        ((Q, _, _, _, _, _, [0, 0, 0]), "lower has 3 values"),
        ((Q, _, _, _, _, _, ["zero", 0]), '"zero" in row 1 of lower'),
        ((Q, _, _, _, _, _, "zero"), '"zero"'),
        ((Q, [1, "two"]), '"two" in row 2 of linear'),
        ((Q, [True, 1]), "TRUE"),
        ((), "no objective"),
        (([[1.7e308, 0], [2, 0]],), "quadratic are too large"),
        ((Q, _, _, _, _, _, np.inf), "lower are too large"),
        ((_, np.ones(limits.QP_VARIABLES.most + 1)), "limit"),
        ((_, 1, *[np.ones(limits.QP_CONSTRAINTS.most + 1)] * 2), "limit"),
    ],
)
def test_malformed_input_is_named(arguments, words):
    assert words in failure("#VALUE!", "QP_SOLVE", *arguments)


@pytest.mark.parametrize("code", ["#N/A", "#REF!"])
def test_errors_propagate(code):
    assert "linear" in failure(code, "QP_SOLVE", Q, [CellError(code), 1])
    assert "upper" in failure(code, "QP_SOLVE", Q, _, _, _, _, _, _, [1, CellError(code)])


@pytest.mark.parametrize(
    "arguments",
    [
        ([[2, 1], [_, 2]], [-4, -5]),
        ([[2, ""], [1, 2]], [[-4, -5]]),
        ([[2, 1 + 1e-15], [1, 2]], [-4, -5]),
        ([["2", " 1"], ["1,0", 2]], ["−4", -5]),
        ([[_, "a", "b"], ["a", 2, 1], ["b", 1, 2]], [["a", -4], ["b", -5]]),
        ([["a", "b"], *Q], ["Cost", -4, -5]),
        ([["a", "b"], *Q], [_, -4, -5]),
        (Q, [["Cost", -4, -5]]),
        (Q, [["a", "b"], [-4, -5]]),
        (padded([["Title", _], [_, _], ["a", "b"], *Q]), padded([[_], [_], [_], [-4], [-5]])),
        (padded([[_, _], *Q]), padded([[_], [-4], [-5]]), padded([[_, _]]), padded([[_]])),
        (Q, [-4, -5], [["a", "b"], [_, _]], ["Limit", _]),
        (Q, [-4, -5], [[1, _], [_, _], [_, 1], [_, _]], [9, _, 9, _]),
        (Q, [-4, -5], _, _, [1, 1], 3),
        (Q, [-4, -5], _, _, [1, _], 1),
        (Q, [-4, -5], _, _, _, _, [_, 2], [1, _]),
        (Q, [-4, -5], _, _, _, _, ["-", "-inf"], padded([[1]])),
        (Q, [-4, -5], _, _, _, _, -np.inf, np.array([np.inf, 2])),
        (Q, [-4, -5], _, _, _, _, [[_, _]], ["Most", _, _]),
    ],
)
def test_ranges_as_users_lay_them_out(arguments):
    assert column("QP_SOLVE", *arguments) == pytest.approx([1, 2], rel=1e-14)


def test_blank_cells_of_the_objective_are_zero():
    assert column("QP_SOLVE", [[_, _], [_, 2]], [1, _], _, _, _, _, [3, _]) == [3, 0]
    assert column("QP_SOLVE", [[2, _], [_, _]], _, _, _, _, _, 1) == [1, 1]


def test_labels_reach_the_report_and_gaps_keep_their_numbers():
    rows = [[_, "Doors", "Windows"], ["Plant A", 1, _], [_, _, _], ["Plant B", 3, 2]]
    report = labelled(_, [3, 5], rows, ["Hours", 4, _, 18], *MIX[4:])
    assert report["Windows"][0] == 9
    assert report["Inequality 3: Plant B"][5] == 2.5
    assert "Inequality 2" not in report and "Doors lower bound" in report


def test_asset_names_head_the_frontier():
    names = ["Bonds", "Gold", "Shares"]
    table = [[name, value] for name, value in zip(names, RETURNS, strict=True)]
    plain = xlfit.call("QP_FRONTIER", RISKS, RETURNS, 0.1)
    for arguments in ((padded([names, *RISKS.tolist()]), RETURNS), (RISKS, padded(table))):
        assert xlfit.call("QP_FRONTIER", *arguments, 0.1) == [[*plain[0][:2], *names], plain[1]]
    reason = failure("#VALUE!", "QP_FRONTIER", [names, *RISKS.tolist()], table[::-1])
    assert "different orders" in reason


def test_a_blank_or_faulty_target_keeps_its_row():
    targets = ["Target", "10%", _, CellError("#DIV/0!"), 0.12, _, _]
    for shaped in (targets, [targets]):
        returns = [row[0] for row in xlfit.call("QP_FRONTIER", RISKS, RETURNS, shaped)[1:]]
        assert returns == [pytest.approx(0.1), CellError("#N/A"), CellError("#DIV/0!"), 0.12]


def test_blank_lower_bounds_allow_short_sales():
    assert min(xlfit.call("QP_FRONTIER", RISKS, RETURNS, 0.2, [_, _, _])[1]) < 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([0.04, _, 0.12],), "Value 2 of returns is blank"),
        (([0.04, 0.08, _],), "Value 3 of returns is blank"),
        (([0.04, 0.08],), "returns has 2 values"),
        ((RETURNS, _, _, _, "points=0"), "at least 1"),
        ((RETURNS, _, _, _, "points=1e9"), "limit"),
    ],
)
def test_a_malformed_frontier_is_named(arguments, words):
    assert words in failure("#VALUE!", "QP_FRONTIER", RISKS, *arguments)
