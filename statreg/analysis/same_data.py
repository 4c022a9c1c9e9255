"""Whether fits describe the same data, as any comparison of them assumes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import DataError, listing
from statreg.formula.tree import quote_name
from statreg.formula.values import missing
from statreg.frame.codes import pattern_codes
from statreg.frame.columns import columns_in
from statreg.frame.rows import Frame
from statreg.numerics.arrays import Array

_SAMPLE = 100_000


def common_frames(verb: str, fits: Sequence[Any]) -> list[Frame]:
    """Each fit's rows, in one order. Raises unless they and the responses are the same."""
    frames = [fit.rows if isinstance(fit.rows, Frame) else fit.rows.sample(_SAMPLE) for fit in fits]
    for place in range(1, len(fits)):
        frames[place] = in_order_of(frames[0], frames[place])
        pair, both = (fits[0], fits[place]), (frames[0], frames[place])
        differing = _differing(pair, both) if pair[0].rows.n == pair[1].rows.n else None
        if differing is None or not _same_rows(*both, agree=not differing.any()):
            raise _rows_error(verb, pair, both, place + 1)
        if differing.any():
            raise _response_error(verb, pair, frames[0], int(differing.argmax()), place + 1)
    return frames


def in_order_of(first: Frame, other: Frame) -> Frame:
    """The other rows in the order of the first, if their labels allow it."""
    if first.n != other.n or first.index.equals(other.index):
        return other
    if not (first.index.is_unique and other.index.is_unique):
        return other
    order = other.index.get_indexer(first.index)
    return other if order.min() < 0 else other.take(order)


def _same_rows(first: Frame, other: Frame, agree: bool) -> bool:
    """Positions settle it in tables labelled alike; else labels do, or responses that `agree`."""
    if first.table.frame.index.equals(other.table.frame.index):
        return bool(np.array_equal(first.positions, other.positions))
    return agree or first.index.equals(other.index)


def observed(fit: Any, frame: Frame) -> tuple[Array, Array]:
    """The response and the weights, as the model reads them."""
    block = frame.block()
    y, weights = fit.observed(block) if hasattr(fit, "observed") else (block.y, block.weights)
    return y, np.ones(frame.n) if weights is None else weights


def _binary(y: Array) -> bool:
    return y.ndim == 1 and bool(((y == 0) | (y == 1)).all())


def _differing(fits: Sequence[Any], frames: Sequence[Frame]) -> Array:
    """The rows in which two fits' responses differ."""
    a, b = (observed(fit, frame)[0] for fit, frame in zip(fits, frames, strict=True))
    if a.shape != b.shape:
        return np.ones(len(a), dtype=bool)
    classes = [fit.kind == "multinom" for fit in fits]
    if all(classes) or (any(classes) and _binary(a) and _binary(b)):
        # Which class comes first does not matter, so number them as they appear.
        a, b = pattern_codes([a], len(a)), pattern_codes([b], len(b))
    unequal: Array = np.abs(a - b) > 1e-12 * np.abs(a)
    return unequal if unequal.ndim == 1 else np.asarray(unequal.any(axis=1))


def _rows_error(verb: str, fits: Sequence[Any], frames: Sequence[Frame], number: int) -> DataError:
    numbers = (1, number)
    message = (
        f"{verb}() needs fits to the same rows, but model 1 uses {fits[0].rows.n} rows and model "
        f"{number} uses {fits[1].rows.n}."
    )
    alike = frames[0].table.frame.index.equals(frames[1].table.frame.index)
    keys = [pd.Index(frame.positions) if alike else frame.index for frame in frames]
    gaps: dict[str, None] = {}
    for own, other in ((0, 1), (1, 0)):
        alone = ~keys[own].isin(keys[other])
        if alone.any() and frames[own].n == fits[own].rows.n:
            message += f" Only model {numbers[own]} has row {listing(frames[own].index[alone])}."
            table, positions = frames[other].table, frames[own].positions[alone]
            for name in _columns(fits[other]) if alike else ():
                if missing(table.column(name))[positions].any():
                    gaps[name] = None
    if not gaps:
        return DataError(
            f"{message} Refit them to one data frame, with the same subset= and the same rows of "
            "zero weight."
        )
    test = " & ".join(f"!is.na({quote_name(name)})" for name in gaps)
    return DataError(
        f"{message} Values of {listing(gaps)} are missing there. Refit both to "
        f"data.dropna(subset={list(gaps)}), or with fit.update(subset={test!r})."
    )


def _columns(fit: Any) -> list[str]:
    terms = fit.request.terms
    nodes = [terms.response, terms.mean, *terms.variables, *terms.offsets, *terms.random]
    return columns_in([*nodes, *terms.removed], fit.request)


def _response_error(
    verb: str, fits: Sequence[Any], frame: Frame, row: int, number: int
) -> DataError:
    first, other = (fit.request.terms.response.text for fit in fits)
    if first == other:
        return DataError(
            f"{verb}() needs fits to the same response, but {first} has other values in model "
            f"{number} than in model 1, first in row {frame.block().row_name(row)}. "
            "Refit them to one data frame."
        )
    return DataError(
        f"{verb}() needs fits to the same response, but model 1 has {first} and model {number} has "
        f"{other}: their sums of squares and likelihoods are on different scales. Refit with one "
        "response. To choose a transformation use boxcox(), or a link in glm()."
    )


def same_weights(fits: Sequence[Any], frames: Sequence[Frame]) -> bool:
    """Whether the fits weigh the rows alike."""
    first, *others = (observed(*pair)[1] for pair in zip(fits, frames, strict=True))
    return all(np.allclose(first, one, rtol=1e-12, atol=0) for one in others)


def check_same_weights(fits: Sequence[Any], frames: Sequence[Frame]) -> None:
    """Raise unless they do, as a test between them needs."""
    if not same_weights(fits, frames):
        raise DataError(
            "anova() needs fits with the same weights, since otherwise neither is nested in the "
            "other. Refit them with the same weights=, or use compare()."
        )
