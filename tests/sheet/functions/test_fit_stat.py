import json

import numpy as np
import openpyxl
import pytest
import statsmodels.api as sm
from pytest import approx

from tests import fits
from tests.fits import NA, NUM, ask, stat
from tests.support import digits, failure

NIST = [
    "Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley",
    *(f"Wampler{k}" for k in range(1, 6)),
]  # fmt: skip


@pytest.mark.parametrize("name", NIST)
def test_nist_linear_statistics(name, shared_data):
    case = json.loads((shared_data / "nist-linear" / f"{name}.json").read_text())
    model = "linear" if case["degree"] is None else f"poly{case['degree']}"
    arguments = np.array(case["y"], float), np.array(case["x"], float), model
    options, right = f"intercept={case['intercept']}", case["certified"]
    errors = stat(*arguments, "se", options=options)[not case["intercept"] :]
    assert digits(errors, right["standard_errors"]) >= 10
    for item, key in (("r2", "r_squared"), ("residual_sd", "residual_sd")):
        assert digits([stat(*arguments, item, options=options)], [right[key]]) >= 10


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("model", ["poly2", "linear"])
def test_agrees_with_statsmodels(model, intercept, weighted):
    y, x, weights = fits.noisy_parabola()
    design = np.vander(x, 3, increasing=True)
    peer = sm.WLS(y, design[:, not intercept :], weights if weighted else 1.0).fit()
    own = slice(not intercept, None)

    def item(name):
        return stat(
            y, x if model == "poly2" else design[:, 1:], model, name,
            weights=weights if weighted else None, options=f"intercept={intercept}; level=0.9",
        )  # fmt: skip

    count = len(peer.params) + 1
    lower, upper = peer.conf_int(0.1).T
    columns = {"coefficients": peer.params, "se": peer.bse, "lower": lower, "upper": upper}
    for name, right in columns.items():
        assert item(name)[own] == approx(right, rel=1e-9), name
    assert item("covariance")[own, own] == approx(peer.cov_params(), rel=1e-9)
    others = {
        "fitted": peer.fittedvalues, "residuals": peer.resid, "r2": peer.rsquared,
        "adj_r2": peer.rsquared_adj, "rss": peer.ssr, "residual_sd": peer.scale**0.5,
        "df": peer.df_resid, "n": 25, "f": peer.fvalue, "p": peer.f_pvalue,
        "aicc": -2 * peer.llf + 2 * count + 2 * count * (count + 1) / (25 - count - 1),
        "bic": -2 * peer.llf + count * np.log(25),
    }  # fmt: skip
    for name, right in others.items():
        assert item(name) == approx(right, rel=1e-9, abs=0), name


def test_error_bars_are_not_rescaled():
    def item(name):
        return stat(*fits.ERROR_BARS, "linear", name, weights=fits.SIGMAS, options="sigma=TRUE")

    assert item("coefficients") == approx([-0.147208, 2.131980], abs=1e-6)
    assert item("se") == approx([0.163713, 0.086676], abs=1e-6)
    assert item("upper b1") == approx(2.131980 + 1.959964 * 0.086676, abs=2e-6)


def test_known_sigma_needs_no_degrees_of_freedom():
    found = stat([1, 3], [0, 1], "linear", "se", weights=[0.3, 0.4], options="sigma=TRUE")
    assert found == approx([0.3, 0.5])


def test_uncentred_r2():
    found = stat([10, 11, 10, 12], [1, 2, 3, 4], "linear", "r2", options="intercept=FALSE")
    assert found == approx(0.867384, abs=1e-6)


def test_linest_block_is_excels(shared_data):
    path = shared_data / "excel-workbooks" / "ic_LINEST_LOGEST.xlsx"
    sheet = openpyxl.load_workbook(path, data_only=True).active
    y, x, right = (
        [[c.value for c in row] for row in sheet[r]] for r in ("A2:A6", "B2:B6", "D5:E9")
    )
    assert stat(y, x, "linear", "linest") == approx(np.array(right), rel=1e-12)
    block = ask("FIT_STAT", y, x, "linear", "linest", options="intercept=FALSE")
    assert block[0] == approx([sheet["D4"].value, 0])
    assert block[1][1] == NA
    assert sum(block[4]) == approx(np.sum(np.square(y)))


def test_a_wide_linest_block_is_padded():
    block = ask("FIT_STAT", *fits.DRYING, "poly2", "linest")
    assert block[0] == approx(np.polyfit(*fits.DRYING[::-1], 2))
    assert [row[2] for row in block[2:]] == [NA] * 3
    assert block[3][1] == 6


def test_fitted_and_residuals_line_up_with_the_input():
    y, x = ["y", 1, None, 5, 7, None], ["x", 0, 1, 2, 3, None]
    right = [NA, approx(1), NA, approx(5), approx(7), NA]
    assert ask("FIT_STAT", y, x, "linear", "fitted") == [[cell] for cell in right]
    assert ask("FIT_STAT", [y], [x], "linear", "fitted") == [right]
    assert ask("FIT_STAT", [[1, 3, 2]], [[0, 1, 2]], "linear", "residuals") == [
        approx([-0.5, 1, -0.5])
    ]


def test_drying_time_extremes():
    c2, c1, c0 = np.polyfit(*fits.DRYING[::-1], 2)
    x, y = stat(*fits.DRYING, "poly2", "minimum")
    assert x == approx(5.007563, abs=1e-6)
    assert (x, y) == approx((-c1 / 2 / c2, c0 - c1**2 / 4 / c2), rel=1e-13)
    assert stat(*fits.DRYING, "poly2", "maximum") == approx([0, c0])


@pytest.mark.parametrize("seed", range(20))
def test_extremes_of_wavy_polynomials(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(-3, 7, 40), rng.normal(size=40)
    peer = np.polynomial.Chebyshev.fit(x, y, 12)
    turns = [r.real for r in peer.deriv().roots() if not r.imag and x.min() < r.real < x.max()]
    places = [*turns, x.min(), x.max()]
    for item, pick in (("minimum", min), ("maximum", max)):
        best = pick(places, key=peer)
        assert stat(y, x, "poly12", item) == approx([best, peer(best)], rel=1e-8)


def test_a_narrow_peak_in_a_long_record_is_found():
    x = np.arange(20_000.0)
    y = 5 * np.exp(-(((x - 12_345.6) / 1.5) ** 2) / 2)
    found = stat(y, x, "h*exp(-((x-12345.6)/1.5)^2/2)", "maximum")
    assert found == approx([12_345.6, 5], rel=1e-12)


@pytest.mark.parametrize("power", [1, 2])
def test_a_pole_is_no_extreme(power):
    x = np.arange(8.0)
    arguments = 1 + 2 / (x - 3.3) ** power, x, f"a+b/(x-3.3)^{power}", "maximum"
    assert "pole at x = 3.3" in failure("#NUM!", "FIT_STAT", *arguments)


def test_a_pole_or_a_faint_tail_does_not_blur_the_other_extreme():
    x = np.arange(8.0)
    found = stat(1 + 2 / (x - 3.3) ** 2, x, "a+b/(x-3.3)^2", "minimum")
    assert found == approx([7, 1 + 2 / 3.7**2])
    assert stat(np.exp(-4 * (x - 3.3) ** 2), x, "gaussian", "minimum")[0] == 7


def test_a_cusp_is_an_extreme():
    x = np.arange(8.0)
    assert stat(1 + 2 * abs(x - 3.3), x, "a+b*abs(x-3.3)", "minimum") == approx([3.3, 1])


def test_a_long_equation_is_split_and_joins_up():
    rng = np.random.default_rng(0)
    x, y = np.linspace(-1, 1, 60), rng.normal(size=60)
    parts = [row[0] for row in ask("FIT_STAT", y, x, "poly15", "equation")]
    assert len(parts) > 1 and max(map(len, parts)) <= 255
    values = eval("".join(parts).replace("^", "**"), {"x": x})
    assert values == approx(np.polynomial.Chebyshev.fit(x, y, 15)(x), abs=1e-8)


@pytest.mark.parametrize(
    "item", ["coefficients", "se", "lower", "upper", "covariance", "linest", "parameter c1"]
)
def test_bare_parameters_on_dates_name_an_origin(item):
    assert "origin=4600" in failure("#NUM!", "FIT_STAT", *fits.DATES, "poly4", item)


def test_the_equation_on_dates_holds_its_origin():
    [[text]] = ask("FIT_STAT", *fits.DATES, "poly4", "equation")
    assert f"(x-{stat(*fits.DATES, 'poly4', 'origin'):g})" in text
    assert eval(text.replace("^", "**"), {"x": 46008}) == approx(3715)


def test_only_undetermined_parameters_are_refused():
    y, x = fits.STANDARDS
    twins = np.column_stack([x, x, np.square(x)])
    for item in ("coefficients", "se", "parameter b1", "covariance", "equation"):
        assert ask("FIT_STAT", y, twins, "linear", item) == [[NUM]]
    peer = sm.OLS(y, np.vander(x, 3)).fit()
    assert stat(y, twins, "linear", "parameter B3") == approx(peer.params[0])
    assert stat(y, twins, "linear", "se b3") == approx(peer.bse[0])


@pytest.mark.parametrize("item", ["se", "lower", "covariance", "f", "p"])
def test_where_ordinary_limits_do_not_hold(item):
    assert "degrees of freedom" in failure("#N/A", "FIT_STAT", [1, 3], [0, 1], "linear", item)
    assert "decreasing" in failure(
        "#N/A", "FIT_STAT", *fits.PUMP, "poly2", item, None, "decreasing"
    )


@pytest.mark.parametrize("item", ["se", "r2", "adj_r2", "residual_sd", "f", "p", "aicc", "bic"])
@pytest.mark.parametrize("loss", ["loss=absolute", "loss=huber"])
def test_robust_losses_have_no_normal_theory(item, loss):
    assert loss in failure("#N/A", "FIT_STAT", *fits.DRYING, "poly2", item, None, None, loss)


def test_a_slack_inequality_changes_nothing():
    right = stat(*fits.LINE, "linear", "se")
    assert stat(*fits.LINE, "linear", "se", constraints="b1<=0") == approx(right)


def test_f_needs_the_constant_to_be_a_special_case():
    y, x = map(np.array, fits.DRYING)
    right = sm.OLS(y, np.column_stack([x**0, x**2])).fit().fvalue
    assert stat(y, x, "poly2", "f", constraints="c1=0") == approx(right)
    assert ask("FIT_STAT", y, x, "poly2", "f", constraints="f(0)=11") == [[NA]]
    assert ask("FIT_STAT", y, x, "poly0", "f") == [[NA]]


def test_constant_y_has_no_r2():
    arguments = [0.1] * 5, range(5), "linear", "r2", [1, 2, 3, 4, 7]
    assert "does not vary" in failure("#N/A", "FIT_STAT", *arguments)


def test_ec50_limits_are_symmetric_on_its_logarithm():
    y, x = [99, 92, 76.5, 56, 32, 20, 12.5], [0.3, 1, 3, 9, 27, 81, 243]
    for side in ("lower", "upper"):
        right = 10 ** stat(y, np.log10(x), "4pl-log", f"{side} logec50")
        assert stat(y, x, "4pl", f"{side} ec50") == approx(right, rel=1e-6)


@pytest.mark.parametrize(
    ("item", "options", "word"),
    [
        ("rsquared", None, "not an item"), ("resid", None, "residuals"),
        ("parameter z", None, "b0, b1"), ("parameter", None, "parameter k"),
        ("lower", "level=95", "0.95"),
    ],
)  # fmt: skip
def test_malformed_requests(item, options, word):
    assert word in failure("#VALUE!", "FIT_STAT", *fits.LINE, "linear", item, None, None, options)


@pytest.mark.parametrize("model", ["poly2", "vmax*x/(km+x)"])
@pytest.mark.parametrize(("y_unit", "weight_unit"), [(1, 1e-30), (1e-40, 1e12), (1e100, 1)])
def test_order_units_and_the_scale_of_weights_do_not_matter(model, y_unit, weight_unit):
    y, x, weights = fits.noisy_parabola()
    order = np.random.default_rng(0).permutation(len(y))

    def both(item):
        moved = y[order] * y_unit, x[order] * 1e3, model, item
        changed = stat(*moved, weights=weights[order] * weight_unit)
        return changed, stat(y, x, model, item, weights=weights)

    for item in ("r2", "adj_r2", "f", "p"):
        changed, plain = both(item)
        assert changed == approx(plain, rel=1e-8, abs=0), item
    for item in ("aicc", "bic"):
        changed, plain = both(item)
        assert changed - 2 * len(y) * np.log(y_unit) == approx(plain, abs=1e-7)
    changed, plain = np.divide(both("se"), both("coefficients"))
    assert changed == approx(plain, rel=1e-7)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_squares_that_leave_the_range_of_doubles(unit):
    y, x = fits.LINE
    right = sm.OLS(y, sm.add_constant(x)).fit()
    assert stat(np.multiply(y, unit), x, "linear", "se") / unit == approx(right.bse)
    assert stat(np.multiply(y, unit), x, "linear", "r2") == approx(right.rsquared)
