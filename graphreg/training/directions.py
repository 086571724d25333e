"""Finding, in closed form, the part of a block that the environment moves.

Three kinds of shift are looked for in turn, each against a permutation of the environments within strata: a column
that carries a shift alone, directions along which the environments' means differ, and directions along which their
spreads differ. What is found is taken out of the inputs, so no model trained on the rest can lean on it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import torch
from scipy.special import betaincc
from torch import Tensor

from graphreg.model.removal import Removed
from graphreg.stats import Cells, Task, seeded
from graphreg.stats.gaps import cell_shifts, design_effect
from graphreg.stats.strata import FEW_VALUES
from graphreg.tuning import LEVEL, OWN_SHIFT, PERMUTATION_MARGIN, SAME_SHIFT, TWO_CAMPS

MAX_WIDTH = 2_048
MAX_SPREAD_WIDTH, MAX_SPREAD_CELLS = 128, 1_500_000
MAX_SPREAD_DIRECTIONS = 4
MAX_DROPPED = 20
DRAWS = 20


class Moves(NamedTuple):
    """How rows were moved by their environments: by ``amounts @ directions``.

    Attributes
    ----------
    amounts, directions : Tensor of shape (rows, shifts) and (shifts, width)
        As these rows show them.
    likely_amounts, likely_directions : Tensor
        The same, less their sampling noise.
    """

    amounts: Tensor
    directions: Tensor
    likely_amounts: Tensor
    likely_directions: Tensor


@dataclass(frozen=True, eq=False)
class BlockMap:
    """A linear map that takes the shifting part out of a block: ``x @ diag(mask) - x @ reads @ writes``.

    Attributes
    ----------
    mask : Tensor of shape (width,)
    reads : Tensor of shape (width, directions)
    writes : Tensor of shape (directions, width)
    moves : tuple of Moves
        The shifts in the mean, of which it projects out the believed ones.
    """

    mask: Tensor
    reads: Tensor
    writes: Tensor
    removed: Removed
    moves: tuple[Moves, ...] = ()

    @classmethod
    def nothing(cls, width: int) -> "BlockMap":
        """Return the identity."""
        empty = torch.zeros(width, 0, dtype=torch.float64)
        return cls(torch.ones(width, dtype=torch.float64), empty, empty.T, Removed())

    def __call__(self, values: Tensor) -> Tensor:
        return values * self.mask - values @ self.reads @ self.writes

    def then(self, reads: Tensor, writes: Tensor) -> "BlockMap":
        """Go on to subtract ``output @ reads @ writes``."""
        through = self.mask[:, None] * reads - self.reads @ (self.writes @ reads)
        return replace(self, reads=torch.cat([self.reads, through], 1), writes=torch.cat([self.writes, writes]))


@dataclass(frozen=True)
class _Whitening:
    """Principal axes: ``values @ forward`` is white, and ``white @ backward`` returns to the columns."""

    forward: Tensor
    backward: Tensor
    variances: Tensor

    @classmethod
    def of(cls, values: Tensor, most: int = MAX_WIDTH) -> "_Whitening":
        variances, axes = torch.linalg.eigh(values.T @ values / len(values))
        real = variances > max(1e-6, 1e-7 * float(variances[-1]))
        variances, axes = variances[real][-most:], axes[:, real][:, -most:]
        return cls(axes / variances.sqrt(), (axes * variances.sqrt()).T, variances)


@dataclass(frozen=True)
class _Comparison:
    """One constraint's view of a block.

    Attributes
    ----------
    left : Tensor of shape (rows, width)
        The block, less all that the constraint is given.
    shuffles : list of Tensor
        The rows' cells, with the environments shuffled.
    inflation : float
        The noise that dependent rows add to that of the shuffles.
    floor : float
        The least strength that matters, for each row.
    """

    cells: Cells
    left: Tensor
    shuffles: list[Tensor]
    inflation: float
    floor: float

    @classmethod
    def of(cls, values: Tensor, cells: Cells, least: float, group: Tensor | None, seed: int) -> "_Comparison":
        left = cells.residuals(values)
        inflation, shuffles = (
            design_effect(left, cells, group),
            cells.shuffled(DRAWS, seeded(seed)),
        )
        # The farthest environment lies about twice as far from the others as a typical one from the mean.
        return cls(cells, left, shuffles, inflation, (least / 2) ** 2 / inflation / float(cells.mass.square().mean()))

    def whitened(self, removal: BlockMap, most: int = MAX_WIDTH) -> tuple[_Whitening, Tensor]:
        values = removal(self.left)
        whitening = _Whitening.of(values if self.cells.weight is None else values * self.cells.mass.sqrt(), most)
        return whitening, values @ whitening.forward

    def bar(self, statistic: Callable[[Tensor], Tensor], rows: int) -> float:
        drawn = torch.stack([statistic(code) for code in self.shuffles])
        return float(drawn.mean()) + max(PERMUTATION_MARGIN * float(drawn.std()), self.floor * rows)


def find_directions(
    values: Tensor,
    label: Tensor,
    task: Task,
    constraints: Sequence[Cells],
    columns: Mapping[str, slice],
    least: float,
    group: Tensor | None,
    seed: int,
) -> tuple[BlockMap, BlockMap]:
    """Return the removal of shifting columns and means, and that removal with shifting spreads added.

    `values` is one block of shape (rows, width), scaled to about unit variance, and `columns` says where the table's
    columns lie in it. A shift of under about `least` deviations is left. The block has one constraint for each
    environment node that moves it.
    """
    removal = BlockMap.nothing(values.shape[1])
    if not columns:
        return removal, removal
    comparisons = [_Comparison.of(values, cells, least, group, seed) for cells in constraints]
    few_valued = {name: _few_valued(values[:, where]) for name, where in columns.items()}

    @lru_cache(1)  # the last round of dropping columns is the first of projecting
    def mean_shifts(at: int, removal: BlockMap) -> tuple[_Whitening, Tensor, Tensor]:
        whitening, white = comparisons[at].whitened(removal)
        return whitening, white, _mean_shifts(white, comparisons[at])

    for at in range(len(comparisons)):
        while len(dropped := removal.removed.columns) < MAX_DROPPED:
            whitening, _, shifts = mean_shifts(at, removal)
            candidates = {name: where for name, where in columns.items() if name not in dropped}
            if not len(shifts) or (culprit := _shifting_column(shifts, whitening, candidates, few_valued)) is None:
                break
            mask = removal.mask.clone()
            mask[columns[culprit]] = 0
            removal = replace(removal, mask=mask, removed=Removed((*dropped, culprit)))
    for at, comparison in enumerate(comparisons):
        whitening, white, shifts = mean_shifts(at, removal)
        if len(shifts):
            whole = removal(values.double()) @ whitening.forward
            predictive = _label_axes(whole, label, task, comparison.cells)
            denoised = torch.stack([_denoised(shift, predictive, whitening.variances) for shift in shifts])
            denoised = torch.stack([_sharpened(shift, whole, white, comparison.cells) for shift in denoised])
            lengths = shifts.norm(dim=1, keepdim=True)
            cells, scores = comparison.cells, white @ (shifts / lengths).T
            likely = torch.add(*(each.value for each in cell_shifts(scores, cells, group))).flatten(0, 1)[cells.code]
            measured, believed = (directions / lengths @ whitening.backward for directions in (shifts, denoised))
            moves = Moves(cells.means(scores), measured, likely, believed)
            removed = replace(removal.removed, means=removal.removed.means + len(shifts))
            removal = replace(_without(removal, whitening, denoised), removed=removed, moves=(*removal.moves, moves))
    deep = removal
    for comparison in comparisons:
        whitening, white = comparison.whitened(deep, MAX_SPREAD_WIDTH)
        spreads = _spread_shifts(white, comparison)
        deep = replace(
            _without(deep, whitening, spreads),
            removed=replace(deep.removed, spreads=deep.removed.spreads + len(spreads)),
        )
    return removal, deep


def mean_directions(values: Tensor, cells: Cells, group: Tensor | None, seed: int) -> Tensor:
    """Return how each shift in the mean of a block moves its columns, in the shape (shifts, width)."""
    comparison = _Comparison.of(values, cells, 0, group, seed)
    whitening, white = comparison.whitened(BlockMap.nothing(values.shape[1]))
    return _mean_shifts(white, comparison) @ whitening.backward


def _without(removal: BlockMap, whitening: _Whitening, directions: Tensor) -> BlockMap:
    basis = torch.linalg.qr(directions.T).Q
    return removal.then(whitening.forward @ basis, basis.T @ whitening.backward)


def _few_valued(column: Tensor) -> bool:
    """Tell whether a column is a flag, a category or a short scale. An array of measurements is none of them."""
    return all(len(entry.unique()) <= FEW_VALUES for entry in column[:5_000].T)


def _mean_shifts(white: Tensor, comparison: _Comparison) -> Tensor:
    """Return the directions of shifting mean, shape (shifts, width), each with a noise of one per coordinate."""
    if not white.shape[1]:
        return white[:0]
    cells = comparison.cells
    _, strengths, directions = torch.linalg.svd(cells.unit_sums(white, cells.code), full_matrices=False)
    strengths = strengths / comparison.inflation**0.5
    bar = comparison.bar(lambda code: torch.linalg.svdvals(cells.unit_sums(white, code))[0] ** 2, len(white))
    return (strengths[:, None] * directions)[strengths**2 > bar]


def _shifting_column(
    shifts: Tensor, whitening: _Whitening, columns: Mapping[str, slice], few_valued: Mapping[str, bool]
) -> str | None:
    """Name a column that carries a shift by itself.

    A direction estimated from few rows points a little beside its target, and a model finds what leaks past it.
    Dropping a column leaks nothing. A flag or a category is dropped as soon as its part in a shift is far above that
    of a random direction, since no mixture of such columns is a likely core; a number only if it is the whole shift.
    """
    count, width = shifts.shape
    span = torch.linalg.qr(shifts.T).Q
    chances = {}
    for name, where in columns.items():
        # What is lost with a column: the directions that the other columns cannot express.
        lost, sizes, _ = torch.linalg.svd(whitening.forward[where].T, full_matrices=False)
        lost = lost[:, sizes > 1e-6 * max(1.0, float(sizes[0]))]
        rank = lost.shape[1]
        if not rank or (where.stop - where.start > 2 and not few_valued[name]):
            continue
        mixtures, cosines, _ = torch.linalg.svd(span.T @ lost, full_matrices=False)
        part = min(1.0, float(cosines[0]) ** 2)
        strength = float((shifts @ span @ mixtures[:, 0]).square().sum())
        freedom = rank + count - 1
        chance = float(betaincc(freedom / 2, (width - freedom) / 2, part)) if freedom < width else 1.0
        alone = rank == 1 and part >= OWN_SHIFT and (1 - part) * strength < 3 * (width - count) + 10
        stands_out = chance * len(columns) < LEVEL and (few_valued[name] or part >= OWN_SHIFT * (1 - width / strength))
        if alone or stands_out:
            chances[name] = chance, -part
    return min(chances, key=chances.__getitem__, default=None)


def _label_axes(white: Tensor, label: Tensor, task: Task, cells: Cells) -> Tensor:
    """Return an orthonormal basis, shape (width, axes), of the directions in which the label's mean moves."""
    mass = cells.mass
    white = white - (mass * white).sum(0) / mass.sum()
    moves = (mass * label[:, None]).T @ white / mass.norm() if task.continuous else cells.unit_sums(white, label)
    _, strengths, axes = torch.linalg.svd(moves, full_matrices=False)
    return axes[strengths > white.shape[1] ** 0.5 + len(moves) ** 0.5].T


def _denoised(shift: Tensor, predictive: Tensor, variances: Tensor) -> Tensor:
    """Return the posterior mean of a shift, which leaves no leak on average.

    Noise tilts an estimated shift away from the direction that predicts the label, which is just where a model looks
    for what was missed. So that part is taken as measured, and the rest is shrunk as James and Stein do, separately
    among principal axes of like variance.
    """
    band = (variances / variances.median()).log2().div(2).round().long()
    band -= band.min()
    sizes = torch.bincount(band).clamp_min(1)
    trusted = torch.zeros_like(shift)
    for _ in range(20):
        total = (torch.bincount(band, (shift - trusted) ** 2) / sizes).clamp_min(1)[band]
        scaled = predictive / total[:, None]
        trusted = predictive @ torch.linalg.solve(predictive.T @ scaled, scaled.T @ shift)
    return trusted + (1 - 1 / total).clamp_min(1e-3) * (shift - trusted)


def _sharpened(shift: Tensor, whole: Tensor, white: Tensor, cells: Cells) -> Tensor:
    """If the rows fall in two camps along a shift, return the direction that parts those. Otherwise return the shift.

    The environments show a hidden flag only through its rate, and so roughly. The camps show it in every row.
    `white` is `whole` less all that the constraint is given.
    """
    direction, root, chance = shift, cells.mass.sqrt(), white.shape[1] / len(white)
    for _ in range(2):  # a rough direction puts some rows in the wrong camp
        scores = whole @ direction
        cut = scores.mean()
        for _ in range(10):  # two means
            cut = (scores[scores > cut].mean() + scores[scores <= cut].mean()) / 2
        camp = cells.residuals((scores > cut)[:, None]) * root
        direction = white.T @ (camp * root)[:, 0] / (camp.norm() * len(camp) ** 0.5).clamp_min(1e-12)
    explained = (direction.square().sum() - chance) / (1 - chance)
    same = torch.cosine_similarity(direction, shift, 0) ** 2 > SAME_SHIFT
    return direction * shift.norm() / direction.norm() if explained > TWO_CAMPS and same else shift


def _spread_shifts(white: Tensor, comparison: _Comparison) -> Tensor:
    """Return the directions of shifting variance. Where many shift, it is no matter for a projection: return none."""
    width = white.shape[1]
    if not width:
        return white[:0]
    some = torch.arange(0, len(white), math.ceil(white.numel() / MAX_SPREAD_CELLS))
    cells = comparison.cells.take(some)
    mass = cells.mass[:, 0].float()
    single = white[some].float() * mass[:, None].sqrt()

    def moment(rows: Tensor) -> Tensor:
        return (part := single[rows]).T @ part / mass[rows].sum()

    common = {int(stratum): moment(cells.stratum == stratum) for stratum in cells.stratum.unique()}

    def scatter(code: Tensor) -> Tensor:
        total = single.new_zeros(width, width)
        for cell, rows in enumerate(code[some].argsort().split(torch.bincount(code[some]).tolist())):
            if len(rows):
                change = moment(rows) - common[cell // cells.environments]
                total += mass[rows].sum() ** 2 / mass[rows].square().sum() * change @ change
        return total.double()

    strengths, directions = torch.linalg.eigh(scatter(comparison.cells.code))
    bar = comparison.bar(lambda code: torch.linalg.eigvalsh(scatter(code))[-1], len(some))
    found = directions.T[strengths / comparison.inflation > bar]
    return found if len(found) <= MAX_SPREAD_DIRECTIONS else found[:0]
