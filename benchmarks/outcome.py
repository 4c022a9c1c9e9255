"""What came of a workload: the times, whether the answers agree, and its row of a table."""

import math
from dataclasses import dataclass, field

import numpy as np
from timing import Timing

HEADING = """| workload | size | statreg, ms | peak, MB | peers, ms | ratio | goal |
|---|---|--:|--:|---|--:|---|"""


def gap_between(ours: Timing, theirs: Timing) -> float | None:
    """The largest difference over the largest of our numbers; None if either was stopped."""
    if ours.answer is None or theirs.answer is None:
        return None
    if ours.answer.shape != theirs.answer.shape:
        return math.inf
    differ = (ours.answer != theirs.answer) & ~(np.isnan(ours.answer) & np.isnan(theirs.answer))
    if not differ.any():
        return 0.0
    gaps, scale = np.abs(ours.answer - theirs.answer)[differ], np.abs(ours.answer)
    gap = gaps.max() / scale[np.isfinite(scale)].max(initial=1e-300)
    return math.inf if np.isnan(gap) else float(gap)


def shown(timing: Timing) -> str:
    value = timing.milliseconds
    return "over " * (timing.answer is None) + (f"{value:.0f}" if value >= 100 else f"{value:.3g}")


@dataclass
class Outcome:
    """`notes` says, by peer, why it has no time, or what is amiss with its answer."""

    name: str
    size: str
    ours: Timing
    goal: float | None = None
    peers: dict[str, Timing] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)

    def judge(self, peer: str, gap: float | None, tolerance: float) -> None:
        if gap is None or gap > tolerance:
            verdict = "unchecked" if gap is None else f"DISAGREES by {gap:.0e}"
            self.notes[peer] = f"{verdict} {self.notes.get(peer, '')}".strip()

    @property
    def disagrees(self) -> bool:
        return any("DISAGREES" in note for note in self.notes.values())

    @property
    def fastest(self) -> Timing | None:
        return min(self.peers.values(), key=lambda timing: timing.milliseconds, default=None)

    @property
    def ratio(self) -> float:
        """A bound if one side was stopped, and NaN if both were or there is no peer."""
        if self.fastest is None or (self.fastest.answer is None and self.ours.answer is None):
            return math.nan
        return self.fastest.milliseconds / self.ours.milliseconds

    def shown_ratio(self) -> str:
        if self.fastest is None or math.isnan(self.ratio):
            return ""
        bound = "over " * (self.fastest.answer is None) + "under " * (self.ours.answer is None)
        return "under 0.1×" if self.ratio < 0.05 else f"{bound}{self.ratio:.1f}×"

    def row(self) -> str:
        ranked = sorted(self.peers.items(), key=lambda pair: pair[1].milliseconds)
        peers = [f"{name} {shown(timing)}" for name, timing in ranked]
        peers += [f"{name} {note}" for name, note in self.notes.items()]
        peak = "" if math.isnan(self.ours.megabytes) else f"{self.ours.megabytes:.1f}"
        goal = f"{self.goal:g}×{' missed' * bool(self.ratio < self.goal)}" if self.goal else ""
        cells = self.name, self.size, shown(self.ours), peak, ", ".join(peers), self.shown_ratio()
        return f"| {' | '.join([*cells, goal])} |"
