"""An evaluation's findings in words."""

from collections.abc import Iterator

from graphreg.analysis.evaluation.contestant import VersusPlain


def figure(value: float | None) -> str:
    """Spell a metric."""
    if value is None:
        return "-"
    return f"{value:.2e}" if 0 < abs(value) < 0.01 else f"{value:.3f}"


def cells(standing: VersusPlain) -> list[str]:
    """Spell a model's price, break-even and outcome."""
    price = "-" if standing.price is None else f"{standing.price:z.0%}"
    if standing.break_even is not None:
        pays = f"{standing.break_even:.2g}"
    else:
        pays = f"over {standing.stress[-1].size:g}" if standing.stress and not standing.same else "-"
    return [price, pays, standing.outcome]


def finding(standing: VersusPlain, constrained: bool) -> str:
    """Say in one sentence how graphreg stands."""
    outcome, lost = standing.outcome, "graphreg loses to plain training here"
    if outcome == "same":
        why = "No shift was worth removing" if constrained else "Nothing was constrained"
        return f"{why}, so graphreg and plain training are the same model."
    if outcome == "ruined":
        return f"{lost}, and {'is ruined' if standing.gives_up_most else 'no shift within its reach would repay that'}."
    if outcome == "loses":
        return f"{lost}, and wins from {_shift(standing.break_even)}." if standing.break_even else f"{lost}."
    return f"graphreg {'beats' if outcome == 'wins' else 'is level with'} plain training here."


def prospects(standing: VersusPlain) -> Iterator[str]:
    """Say at what price graphreg comes, from which shift it pays, and what to do if it is ruined."""
    outcome, price, pays = standing.outcome, standing.price, standing.break_even
    if outcome in ("loses", "ruined"):
        if price is None or price >= 1:
            yield "It does no better than the base rate."
        else:
            yield f"It gives up {price:.0%} of what plain training gains over the base rate."
    if pays is None and standing.stress and not standing.same:
        yield f"Under {_shift(standing.stress[-1].size)}, it would not be ahead."
    elif pays and outcome != "loses":
        yield f"It would be ahead from {_shift(pays)}."
    elif pays == 0 and outcome == "level":
        yield "It would be ahead under any further shift."
    if outcome == "ruined":
        yield "If the columns that it gives up have a lasting tie to the label, say so in the graph, or lower --reach."


def _shift(size: float) -> str:
    return f"a shift {size:.2g} times as large as those seen"
