"""The survey in brief: how each model stands on each shape, and where it loses."""

import math
import statistics
from collections import Counter, defaultdict

from outcome import Outcome, shown

_NOTICED = {"verbs": 20, "plots": 1000, "command line": math.inf}  # Milliseconds.


def _kind(outcome: Outcome) -> str:
    case = outcome.name.partition(" ")[2]
    return "plots" if case[:4] == "plot" else "command line" if case[:7] == "command" else "verbs"


def _standing(outcomes: list[Outcome]) -> str:
    """The median ratio, and how many of the cases that have a ratio are losses."""
    ratios = [one.ratio for one in outcomes if not math.isnan(one.ratio)]
    losses = sum(ratio < 1 for ratio in ratios)
    return f"{statistics.median(ratios):.1f}× ({losses}/{len(ratios)})" if ratios else ""


def _commands(outcomes: list[Outcome]) -> str:
    report = outcomes[0]
    ratios = " / ".join(one.shown_ratio().replace("over ", ">") or "–" for one in outcomes)
    return f"{ratios} ({shown(report.ours)} ms, {report.ours.megabytes:.0f} MB)"


def _slow(outcomes: list[Outcome]) -> str:
    """The losses that a user would notice, and the cases that were stopped."""
    return "; ".join(
        f"{one.name.partition(' ')[2]} {shown(one.ours)} {one.shown_ratio()}".strip()
        for one in outcomes
        if one.ours.answer is None
        or (one.ratio < 1 and one.ours.milliseconds > _NOTICED[_kind(one)])
    )


def digest(found: list[tuple[str, Outcome]]) -> str:
    """Tables with a row for each model and a column for each shape."""
    cells: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    for shape, outcome in found:
        cells[outcome.name.split()[0], shape].append(outcome)
    models, shapes = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    lines = []
    for kind, cell in (("verbs", _standing), ("plots", _standing), ("command line", _commands)):
        lines += ["", f"| {kind} | {' | '.join(shapes)} |", "|---" * (1 + len(shapes)) + "|"]
        for model in models:
            chosen = (
                [one for one in cells[model, shape] if _kind(one) == kind] for shape in shapes
            )
            lines.append(
                f"| {model} | {' | '.join(cell(some) if some else '' for some in chosen)} |"
            )
    lines += ["", "| model | shape | ms and ratio |", "|---|---|---|"]
    lines += [
        f"| {' | '.join(key)} | {_slow(some)} |" for key, some in cells.items() if _slow(some)
    ]
    notes = Counter(note.split()[0] for _, one in found for note in one.notes.values())
    timed = sum(bool(one.peers) for _, one in found)
    return "\n".join([*lines, "", f"{len(found)} cases, {timed} with a peer's time; {dict(notes)}"])
