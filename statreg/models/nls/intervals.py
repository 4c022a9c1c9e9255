"""The profile intervals of all of a curve's coefficients, taking many groups one at a time."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from statreg.inference.profile import Profile
from statreg.models.nls.breaks.cell import Cells
from statreg.models.nls.group_profiles import Groups
from statreg.models.nls.profiles import Hold, Limits
from statreg.models.nls.solver import is_wide
from statreg.numerics.arrays import Array

_CELLS_EACH_SIDE = 50
_MOST_TRIED = 12  # Cells of a shared break that are solved for one limit.


def profile_intervals(whole: Profile, wanted: Iterable[int], level: float) -> Array:
    """The limits of the `wanted` coefficients. Those of the others may be NaN."""
    limits, found = Limits(whole, level), np.full((len(whole.coef), 2), np.nan)
    curve, function = limits.hold.problem.curve, limits.hold.problem.curve.function
    own = np.isin(curve.owners, [function.parameters.index(name) for name in function.groups])
    chosen = set(wanted)
    by_group = chosen.intersection(np.flatnonzero(own).tolist())
    # Groups are profiled across the interval of a break that they share.
    for place in np.flatnonzero(~own).tolist():
        if place in chosen or (by_group and curve.owners[place] in limits.hold.facets.thresholds):
            found[place] = limits.interval(place)
    if not by_group:
        return found
    errors: list[float] = []
    parts = [Groups(one, level, errors) for one in _parts(limits, found)]
    if not parts:
        for place in sorted(by_group):
            found[place] = limits.interval(place)
        return found
    parameters, places = parts[0].own.tolist(), parts[0].places
    for end, side in enumerate((-1, 1)):
        likely, possible = np.stack([one.estimated_limits(side, limits.rise) for one in parts], 1)
        order = np.vstack(
            [
                np.argsort(-one, axis=0)[:most]
                for one, most in ((likely, 2), (possible, _MOST_TRIED))
            ]
        )
        for group, at in np.ndindex(places.shape[1], len(parameters)):
            if (place := places[parameters[at], group]) in by_group:
                farthest = -np.inf
                for rank, one in enumerate(dict.fromkeys(order[:, at, group].tolist())):
                    if rank < 2 or possible[one, at, group] > farthest:
                        farthest = max(
                            side * parts[one].limit(group, parameters[at], side), farthest
                        )
                found[place, end] = side * farthest
    return found


def _parts(limits: Limits, known: Array) -> list[Profile]:
    """Profiles in which the groups can be taken apart, and which cover the whole between them."""
    whole, hold = limits.profile, limits.hold
    curve, function, facets = hold.problem.curve, hold.problem.curve.function, hold.facets
    apart = is_wide(curve) or len(function.groups) == len(function.parameters)
    if len(set(function.groups.values())) != 1 or not apart:
        return []
    if hold.problem.variance is not None or not whole.dispersion > 0:
        return []
    movers = {*facets.movers, *map(function.parameters.index, function.switches)}
    shared = [place for place in movers if function.parameters[place] not in function.groups]
    if not shared:
        return [whole]
    if len(movers) > 1 or shared[0] not in facets.thresholds:
        return []
    place = int(np.flatnonzero(curve.owners == shared[0])[0])
    return _cells(limits, place, known[place])


def _cells(limits: Limits, place: int, interval: Array) -> list[Profile]:
    """A profile for each cell in a shared break's interval, or for the nearest and a spread."""
    whole, (problem, best) = limits.profile, (limits.hold.problem, limits.hold.best)
    cells, block = Cells(problem, limits.hold.facets), problem.rows.in_memory().block()
    arguments, direction = problem.curve.arguments(best.coef, block), {cells.owners[place]: 1.0}
    roots = (cells.facets.knots(facet, arguments, direction) for facet in cells.facets.all)
    knots = best.coef[place] + np.unique([one for some in roots for one in some])
    knots = knots[np.isfinite(knots)]
    middles = (knots[1:] + knots[:-1]) / 2
    middles = middles[(knots[1:] > interval[0]) & (knots[:-1] < interval[1])]
    values = [best.coef[place]]
    for some in (middles[middles < values[0]][::-1], middles[middles > values[0]]):
        steps = np.arange(min(len(some), _CELLS_EACH_SIDE))
        spread = (len(some) - len(steps)) * (steps / _CELLS_EACH_SIDE) ** 3
        values += some[steps + spread.astype(int)].tolist()
    found: dict[int, Profile] = {}
    for value in np.clip(values, *problem.limits(len(best.coef))[place]):
        start = np.where(np.arange(len(best.coef)) == place, value, best.coef)
        box = cells.box_of(cells.gaps(start))
        run = cells.within(start, box)
        if run and run.value < whole.minimum + limits.rise:
            hold = Hold(problem.varied(bounds=box), run)
            cell = int(
                np.searchsorted(
                    knots, box[place].mean() if np.isfinite(box[place]).all() else value
                )
            )
            found.setdefault(cell, replace(whole, hold=hold, coef=run.coef, bounds=box))
    return list(found.values())
