"""Choose the solver that suits a model. Each is imported only when it is needed."""

from collections.abc import Sequence

from xlfit.core.errors import XlfitError
from xlfit.core.fitting.linear import fit_linear, fit_polynomial
from xlfit.core.fitting.models import FormulaModel, Model, PolynomialModel
from xlfit.core.fitting.result import Fit, Observations, Settings


def is_plain(model: Model, settings: Settings) -> bool:
    """Whether this is unconstrained least squares on a polynomial or on columns of x."""
    return not (
        isinstance(model, FormulaModel) or settings.constraints or settings.loss != "squares"
    )


def fit_model(data: Observations, model: Model, settings: Settings) -> Fit:
    if is_plain(model, settings):
        if isinstance(model, PolynomialModel):
            return fit_polynomial(data, model.degree, settings)
        return fit_linear(data, settings)
    if isinstance(model, FormulaModel) and not model.is_linear:
        from xlfit.core.fitting.nonlinear import fit_nonlinear

        return fit_nonlinear(data, model, settings)
    from xlfit.core.fitting.constrained import fit_constrained

    return fit_constrained(data, model, settings)


def try_fit(data: Observations, model: Model, settings: Settings) -> Fit | XlfitError:
    try:
        return fit_model(data, model, settings)
    except XlfitError as error:
        return error


def fit_each(
    datasets: Sequence[Observations], model: Model, settings: Settings
) -> list[Fit | XlfitError]:
    """One model on many curves, of which a failed one spoils no other."""
    if isinstance(model, FormulaModel) and not model.is_linear:
        from xlfit.core.fitting.nonlinear import fit_many

        return fit_many(datasets, model, settings)
    return [try_fit(data, model, settings) for data in datasets]
