"""The profile routine, on objectives whose profiles are known in closed form."""

import numpy as np
import pytest
from support import close

import statreg as sr
from statreg.inference.profile import Profile

Z = 1.959963984540054


def of_one(objective, at, unit=1.0, **options):
    def hold(place, start):
        value = objective(start[0])
        return None if value is None else (value, start)

    return Profile(hold, np.array([at]), np.array([[unit]]), objective(at), **options)


def test_a_quadratic_gives_the_wald_interval_and_a_straight_trace():
    root, best = np.array([[2.0, 0.0], [1.5, 0.5]]), np.array([1.0, -3.0])
    information = np.linalg.inv(root @ root.T)

    def hold(place, start):
        other, moved = 1 - place, start.copy()
        shift = information[other, place] / information[other, other] * (start - best)[place]
        moved[other] = best[other] - shift
        return (moved - best) @ information @ (moved - best), moved

    profile, errors = Profile(hold, best, root, 0.0), np.array([2, 2.5**0.5])
    close(profile.intervals(0.95), best[:, None] + Z * errors[:, None] * [-1, 1])
    trace = profile.trace(1)
    close(trace.tau, (trace.values + 3) / errors[1])
    assert len(trace.tau) == 21


@pytest.mark.parametrize("unit", [1e-4, 1.0, 1e4])
def test_a_skewed_profile_is_found_from_a_poor_guess_of_the_scale(unit):
    profile = of_one(lambda b: np.log(b) ** 2 if b > 0 else None, 1.0, unit)
    close(profile.intervals(0.95), np.exp([-Z, Z]), 1e-6)


def test_a_profile_that_levels_off_is_open_ended():
    profile = of_one(lambda b: np.expm1(-b) ** 2, 0.0)
    close(profile.intervals(0.95), [-np.log1p(Z), np.inf], 1e-6)


def test_a_limit_stops_at_a_bound_or_where_the_model_ends():
    bounded = of_one(lambda b: (b - 1) ** 2, 1.0, bounds=np.array([[0, np.inf]]))
    close(bounded.intervals(0.95), [0, 1 + Z])
    ending = of_one(lambda b: (b - 1) ** 2 if b > 0.25 else None, 1.0)
    close(ending.intervals(0.95), [0.25, 1 + Z], 1e-6)


def test_a_curved_profile_does_not_leap_to_a_mirror_image():
    profile = of_one(lambda b: (1 / b - 1) ** 2 if b else None, 1.0, 2.0, curved=True)
    close(profile.intervals(0.95), [1 / (1 + Z), np.inf], 1e-6)


def test_a_better_optimum_is_reported():
    with pytest.raises(sr.FitError, match="better fit"):
        of_one(lambda b: min(b**2, (b - 2) ** 2 - 5), -0.5).intervals(0.95)
