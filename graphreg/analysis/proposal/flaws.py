"""Why a column should be no feature at all."""

import numpy as np
from scipy import stats

from graphreg.analysis.proposal.columns import Reading
from graphreg.analysis.proposal.groups import Codes, centered
from graphreg.analysis.proposal.sample import Sample
from graphreg.stats import Floats

_FEW_ROWS = 30  # in fewer, any column may look like an id or a copy
_NEARLY_ALL = 0.95
_SURE_REPEATS = 10  # where chance would repeat a value this often, to have no repeat is no chance
_LEAK_ERRORS = 0.05  # of the errors that a guess makes; honest columns hardly ever come this close
_LEAK_CORRELATION = 0.99


def flaw(column: Reading, sample: Sample) -> str | None:
    """Say why a column can tell nothing of new rows, if it cannot."""
    sizes = np.bincount(column.codes)
    if np.count_nonzero(sizes) < 2:
        return "it has one value"
    present = column.codes > 0
    if present.sum() < _FEW_ROWS or column.kind == "array":
        return None
    codes, environment = column.codes[present], sample.environment[present]
    if column.kind == "number":
        values = column.values[present]
        if sizes[1:].max() == 1 and not (values % 1).any() and _counts_rows(values):
            return "it numbers the rows, like an id or a time"
        if present.all() and _names_environments(codes, environment):
            return "it is a copy of the environment"
        return None
    if (sizes[codes] == 1).mean() > _NEARLY_ALL:
        return "it looks like an id or free text"
    if sample.environments > 1 and (centered(sample.environment, column.codes) == 0).mean() > _NEARLY_ALL:
        return "each of its values belongs to one environment, so none would recur in a new one"
    return None


def id_flaw(column: Reading, sample: Sample, more: Codes) -> str | None:
    """Say why a column of ids would not recur, if so. `more` are its codes in as many rows as can be read."""
    if len(more) >= _FEW_ROWS and (np.bincount(more)[more] == 1).mean() > _NEARLY_ALL:
        return "it looks like an id that is new in every row"
    # The users of the latest period come back in the next, and a small sample of a large log has each of them once.
    return None if sample.ordered or len(more) > len(column.codes) else flaw(column, sample)


def _counts_rows(values: Floats) -> bool:
    """Tell whether distinct whole numbers are in order, or too closely packed to be distinct by chance."""
    steps = np.sign(np.diff(values))
    return bool(steps.min() == steps.max() or len(values) ** 2 / 2 > _SURE_REPEATS * np.ptp(values))


def _names_environments(codes: Codes, environment: Codes) -> bool:
    """Tell whether each environment has one number, and these rise with the environments."""
    return bool(np.array_equal(codes - 1, environment))


def leaks(column: Reading, sample: Sample, fold: Codes) -> bool:
    """Tell whether a column alone all but gives the label away, in rows that it was not fitted to."""
    if len(fold) < _FEW_ROWS:
        return False
    if sample.continuous:
        ranks = stats.zscore(stats.rankdata(sample.label))
        guesses = [column.predictions(ranks[:, None], fold)[:, 0], stats.rankdata(np.nan_to_num(column.values))]
        return any(guess.std() and abs(np.corrcoef(guess, ranks)[0, 1]) > _LEAK_CORRELATION for guess in guesses)
    answers = sample.answers
    guesses = list(column.predictions(answers - answers.mean(0), fold).T)
    return all(_errors(guess, answer) <= _LEAK_ERRORS for guess, answer in zip(guesses, answers.T, strict=True))


def _errors(guess: Floats, answer: Codes) -> float:
    """Count the errors of the best threshold on `guess`, as a share of those of the commoner answer."""
    level = np.unique(guess, return_inverse=True)[1]
    yes, no = answer.sum(), len(answer) - answer.sum()
    return float((no + np.bincount(level, 2 * answer - 1).cumsum()).min() / max(min(yes, no), 1))
