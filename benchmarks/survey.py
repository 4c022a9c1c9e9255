"""Time every verb, plot and job of the command line, on every model and shape, beside its peers.

Usage: python benchmarks/survey.py [--model NAME] [--shape NAME] [--limit SECONDS] [WORD ...].
Words choose among cases such as "confint" and "plot qq". It prints a row for each case, and then a
digest. It fails if a peer's answer differs.
"""

import argparse
import contextlib
import itertools
import sys
import warnings
from collections.abc import Iterator

import matplotlib
import numpy as np
from grid.cases import Case, cases
from grid.digest import digest
from grid.models import MODELS, SHAPES, Shape
from harness import close_r, forget_r
from outcome import HEADING, Outcome, gap_between
from r_session import PeerError
from timing import Pace, Timing

from statreg import StatregError

SECONDS = 0.03
# A peer is stopped once it has taken half a second, and this many times as long as statreg.
LEAD = 2.5
ONCE, CHECK = Pace(0), Pace(0, limit=30)


def suits(case: Case) -> bool:
    """Try a case, which also loads what it needs into the processes that last."""
    try:
        case.ours.time(case.data, ONCE)
    except StatregError:
        return False
    for peer in case.peers.values():
        peer.time(case.data, ONCE)
    return True


def gap_in_miniature(case: Case, peer: str) -> float | None:
    with contextlib.suppress(PeerError):
        return gap_between(
            case.ours.time(case.data, CHECK), case.peers[peer].time(case.data, CHECK)
        )
    return None


def overflowed(ours: Timing, theirs: Timing) -> bool:
    finite = [one.answer is None or np.isfinite(one.answer).all() for one in (ours, theirs)]
    return finite == [True, False]


def measure(model: str, shape: Shape, name: str, limit: float) -> Outcome:
    case = cases(model, shape)[name]
    ours = case.ours.time(case.data, Pace(SECONDS, limit=limit))
    outcome = Outcome(f"{model} {name}", str(shape), ours)
    pace = Pace(SECONDS, limit=min(max(0.5, LEAD * ours.milliseconds / 1000), limit))
    for peer, contender in case.peers.items():
        gap = None
        try:
            theirs = contender.time(case.data, pace)
        except PeerError as error:
            outcome.notes[peer] = f"failed ({str(error)[-70:]})"
        else:
            if theirs is None:
                outcome.notes[peer] = "skipped"
                continue
            if overflowed(ours, theirs):
                outcome.notes[peer] = "failed (NaN)"
            else:
                outcome.peers[peer], gap = theirs, gap_between(ours, theirs)
        if case.tolerance is None:
            continue
        if gap is None:
            gap = gap_in_miniature(cases(model, shape.miniature)[name], peer)
        outcome.judge(peer, gap, case.tolerance)
    return outcome


def survey(
    models: list[str], shapes: list[str], words: list[str], limit: float
) -> Iterator[tuple[str, Outcome]]:
    for model in models:
        small = cases(model, SHAPES["classroom"])
        chosen = [name for name in small if not words or any(word in name for word in words)]
        suited = [name for name in chosen if suits(small[name])]
        for shape, name in itertools.product(shapes, suited):
            if name == suited[0]:
                forget_r()
            try:
                yield shape, measure(model, SHAPES[shape], name, limit)
            except (StatregError, PeerError) as error:
                print(f"Refused: {model} {name}, {shape}: {error}", file=sys.stderr)
        close_r()


def main() -> int:
    names = list(MODELS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--model", choices=names, action="append")
    parser.add_argument("--shape", choices=SHAPES, action="append")
    parser.add_argument("--limit", type=float, default=5, help="stop a case after this long")
    given = parser.parse_args()
    matplotlib.use("agg")
    warnings.simplefilter("ignore")
    print(HEADING)
    found = []
    for one in survey(given.model or names, given.shape or list(SHAPES), given.words, given.limit):
        found.append(one)
        print(one[1].row(), flush=True)
    print(digest(found))
    return int(any(outcome.disagrees for _, outcome in found))


if __name__ == "__main__":
    sys.exit(main())
