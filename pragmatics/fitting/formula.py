"""A formula's terms as columns of numbers. The parser is Bambi's own, ``formulae``."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from formulae import model_description
from formulae.categorical import ENCODINGS
from formulae.environment import Environment
from formulae.matrices import DesignMatrices
from formulae.terms import Model, Term, Variable

INTERCEPT = "Intercept"
_FUNCTIONS = {"np": np, "log": np.log, "exp": np.exp, "sqrt": np.sqrt}


@dataclass(frozen=True)
class Columns:
    """One term.

    Attributes:
        numbers: ``(row, column)``.
        levels: the label of each column, unless the term is one slope.
        factor: for a term such as ``1|participant``, what its effect varies by.
    """

    name: str
    numbers: np.ndarray
    levels: list[str] | None
    factor: str | None


class Formula:
    """What a formula names.

    Attributes:
        covariates: the columns of its common effects and of its slopes.
        factors: the columns that make each grouping, such as ``participant`` or ``participant:item``.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        parsed = self.parse()
        if not parsed.terms:
            raise ValueError(f"The formula {text!r} has no term.")
        slopes = [*parsed.common_terms, *(term.expr for term in parsed.group_terms)]
        self.covariates = sorted({name for term in slopes for name in self._columns_of(term)})
        self.factors = {
            term.factor.name: [name for part in term.factor.components for name in self._columns_of(part)]
            for term in parsed.group_terms
        }
        if any(term.name.startswith("offset(") for term in parsed.common_terms):
            raise ValueError(f"The formula {text!r} has an offset. For a slope of 1, fix it with priors={{'x': 1.0}}.")
        self.prior_names = [term.name for term in parsed.common_terms]
        self.prior_names += [f"{term.name}_sigma" for term in parsed.group_terms]

    def _columns_of(self, term: Term) -> list[str]:
        """The parser lists a literal within a call as an empty name, and a way of coding levels as a column."""
        if not all(isinstance(name, str) for name in term.var_names):
            raise ValueError(f"A formula names columns, as in '~ condition + (1|participant)', and not {self.text!r}.")
        return sorted(term.var_names - {"", *ENCODINGS})

    @property
    def columns(self) -> list[str]:
        """All that it reads."""
        return list(dict.fromkeys([*self.covariates, *(name for each in self.factors.values() for name in each)]))

    def parse(self) -> Model:
        if not isinstance(self.text, str):
            raise TypeError(f"A formula is text, such as '~ condition + (1|participant)', not {self.text!r}.")
        try:
            return model_description(self.text.rpartition("~")[2])
        except Exception as error:  # The parser has several kinds of error, and no common one.
            raise ValueError(f"The formula {self.text!r} cannot be read: {error}") from error


class Coding:
    """How a formula codes covariates. The table that it is made from settles the levels, and what ``scale`` does."""

    def __init__(self, formula: Formula, covariates: pd.DataFrame) -> None:
        self.formula = formula
        parsed = formula.parse()
        self.grouped = [(term.name, term.factor.name, term) for term in parsed.group_terms]
        # formulae would build a column for each group, so it is shown one group, and the groups are numbered here.
        for _, factor, term in self.grouped:
            term.factor = Term(Variable(f"|{factor}"))
        shown = covariates.assign(**{f"|{factor}": "one" for factor in formula.factors})
        try:
            with np.errstate(all="ignore"):
                DesignMatrices(parsed, shown, Environment([_FUNCTIONS]))
        except Exception as error:
            raise ValueError(
                f"The formula {formula.text!r} cannot be computed: {error}. It may use np, log, exp, sqrt, and the "
                "functions of formulae, such as C, scale and center. For any other, add a column to the trials."
            ) from error
        self.common = list(parsed.common_terms)  # It may have added terms that an interaction needs.

    def require_row_by_row(self, covariates: pd.DataFrame) -> None:
        """Refuse a term such as ``I(x - np.mean(x))``, which would mean something else among other trials."""
        together = self.columns(covariates)
        for row in {0, len(covariates) // 2, len(covariates) - 1}:
            for whole, alone in zip(together, self.columns(covariates.iloc[[row]]), strict=True):
                if not np.allclose(whole.numbers[row], alone.numbers[0], equal_nan=True):
                    raise ValueError(
                        f"The term '{whole.name}' depends on the other rows, so a prediction would too. Use center() "
                        "or scale(), which remember the fitted trials, or add a column."
                    )

    def columns(self, covariates: pd.DataFrame) -> list[Columns]:
        """The terms for these rows."""
        # As categoricals, formulae would want every level among them.
        covariates = covariates.astype(dict.fromkeys(covariates.select_dtypes("category"), object))
        terms = [(term.name, None, term) for term in self.common]
        terms += [(name, factor, term.expr) for name, factor, term in self.grouped]
        found = []
        for name, factor, term in terms:
            with np.errstate(all="ignore"):
                numbers = np.asarray(term.eval_new_data(covariates), dtype=float).reshape(len(covariates), -1)
            levels = getattr(term, "levels", None) or (range(numbers.shape[1]) if numbers.shape[1] > 1 else None)
            found.append(Columns(name, numbers, None if levels is None else list(map(str, levels)), factor))
        return found
