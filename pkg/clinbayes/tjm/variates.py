"""The variate types, as users declare them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Nominal:
    """Categories with no order, two of them or hundreds. Levels left out are read from the table.

    Examples
    --------
    >>> Nominal(["A", "B", "AB", "O"]).levels
    ['A', 'B', 'AB', 'O']
    """

    levels: Sequence[Hashable] | None = None


@dataclass(frozen=True)
class Ordinal:
    """Categories in the order given. Levels left out are read from the table, and sorted.

    Examples
    --------
    >>> Ordinal(["mild", "moderate", "severe"]).levels[-1]
    'severe'
    """

    levels: Sequence[Hashable] | None = None


@dataclass(frozen=True)
class Numeric:
    """A measurement or a count. Whatever is left out is inferred from the table.

    Parameters
    ----------
    low, high
        The possible range; a value outside it is an error. Give an infinity for no bound.
        A bound that values can reach is a floor or ceiling, where they may pile up. A rounded
        variate can reach its bounds, and a continuous one can if the table shows it doing so.
    step
        What values are rounded to: 1 for whole numbers, 0 for continuous.

    Examples
    --------
    >>> Numeric(low=0, high=300, step=1)  # a timed test, stopped at 300 seconds
    Numeric(low=0, high=300, step=1)
    """

    low: float | None = None
    high: float | None = None
    step: float | None = None


type Variate = Nominal | Ordinal | Numeric
type Declarations = Mapping[Any, Variate | str]
