"""How the pieces that a fit set aside are tied to the label now, judged without labels.

The anchor's prediction is a noisy label that stays right. If a piece is independent of it once the label is given,
the piece covaries with the prediction only by way of the label. Dividing by the prediction's own variance then gives
its slope on the label. What training showed of a direct link between the two is subtracted first.
"""

from dataclasses import dataclass

import torch
from scipy.special import chdtri
from torch import Tensor

from graphreg.model.adaptation_state import AdaptationState
from graphreg.stats import Task
from graphreg.stats.arrays import whitening
from graphreg.tuning import CAUTION, LEAST_HELD, LEVEL, MOST_HELD

LEAST_SIGNAL = 0.002  # of the label's variance: an anchor that explains less says nothing
LINED_UP = 0.2  # of a piece's link to the anchor's inputs: the share that may pass for a tie to the label
DOUBT = 0.3  # the share by which a direct link may differ from training's
MOST_CORRELATION, IMPOSSIBLE = 0.95, 1.3  # with the label: the most that is believed, and what refutes the assumption


@dataclass(frozen=True)
class Tie:
    """What the new rows say of one piece.

    Attributes
    ----------
    status : {"held", "moved", "unclear", "entangled", "impossible", "constant"}
        "unclear" is where no tie stands out from the noise, and "entangled" where none stands out from the piece's
        link to the anchor's inputs. "impossible" is where the implied tie is stronger than any could be.
    ratio, error : float or None
        Its tie along that of training, as a multiple of it, with the standard error. None if training showed none.
    covariance : Tensor of shape (features, outputs)
        By how much that with the label exceeds that with the anchor's expectation, shrunk by its noise. Where this is
        0, the piece adds nothing to the anchor.
    """

    status: str
    ratio: float | None
    error: float | None
    covariance: Tensor


class TieTest:
    """Judges pieces against the anchor's expectation of the label, of shape (rows, outputs), on some new rows."""

    def __init__(self, state: AdaptationState, features: Tensor, expected: Tensor, rows: float) -> None:
        self._state, self._features, self._rows = state, features - features.mean(0), rows
        self._level = LEVEL / (3 * len(state.pieces.pieces) + 1)  # each piece is tested now, before, and aside
        centered = expected - expected.mean(0)
        self._label = _label_covariance(state.layout.task, expected, float(state.noise))
        # Axes along which the label has unit variance, and the anchor explains a share `signal` of it.
        variances, axes = torch.linalg.eigh(self._label)
        axes = (axes / variances.sqrt())[:, variances > 1e-8]
        signal, turn = torch.linalg.eigh(axes.T @ (centered.T @ centered / len(centered)) @ axes)
        self._axes, self._signal = (axes @ turn)[:, signal > LEAST_SIGNAL], signal[signal > LEAST_SIGNAL]
        self._seen = self._features.T @ centered / len(centered)

    @property
    def signal(self) -> float:
        """The largest share of the label's variance that the anchor explains."""
        return float(self._signal.max()) if len(self._signal) else 0.0

    def __call__(self, span: slice, entangled: float = 0.0) -> Tie:
        """Judge the piece whose features lie in `span`.

        `entangled` is the share of it that the anchor's inputs explain, though the label does not. Some of that may
        line up with the anchor, now or in training, so a tie must stand out from it as well as from the noise.
        """
        features, state = self._features[:, span], self._state
        white, nothing = whitening(features), torch.zeros_like(self._seen[span])
        if not white.shape[1] or not self.signal:
            return Tie("unclear" if white.shape[1] else "constant", None, None, nothing)
        # Correlations of the whitened features with the label's axes, of shape (features, axes).
        seen, direct = (white.T @ each[span] @ self._axes / self._signal for each in (self._seen, state.direct))
        now, before = seen - direct, white.T @ state.ties[span] @ self._label @ self._axes
        variance = 1 / (self._rows * self._signal) + DOUBT**2 * direct.square()
        evidence = (now.square() / (variance + LINED_UP * entangled / self._signal)).sum(0)
        kept = (1 - chdtri(len(now), self._level) / evidence).clamp_min(0) ** 0.5
        shrunk = now * kept
        ratio = error = None
        if float(before.square().sum() * state.rows) > chdtri(before.numel(), self._level):
            precision = float((before.square() / variance).sum())
            ratio, error = float((before * now / variance).sum()) / precision, precision**-0.5
        status = "moved" if shrunk.any() else "entangled" if LINED_UP * entangled * self._rows > 1 else "unclear"
        if ratio is not None and error is not None and ratio - 2 * error > LEAST_HELD and ratio < MOST_HELD:
            aside = ((now - ratio * before).square() / variance).sum() - chdtri(now.numel(), self._level)
            status = "held" if aside < (ratio / error) ** 2 / 2 else status
        if status == "moved" and (shrunk.norm(dim=0) - 2 * variance.mean(0).sqrt() > IMPOSSIBLE).any():
            return Tie("impossible", ratio, error, nothing)
        back = features.T @ features @ white / len(features)
        return Tie(status, ratio, error, back @ ((now - seen * self._signal) * kept) @ self._axes.T @ self._label)

    def pull(self, places: Tensor, covariance: Tensor) -> tuple[Tensor, Tensor]:
        """Return a whitening of some features, and by how much their covariance with the label exceeds the anchor's."""
        white = whitening(self._features[:, places])
        left, strengths, right = torch.linalg.svd(
            white.T @ (self._seen[places] + covariance) @ self._axes, full_matrices=False
        )
        believed = left * strengths.clamp_max(MOST_CORRELATION) @ right * (1 - CAUTION * (1 - self._signal) ** 3)
        return white, (believed - white.T @ self._seen[places] @ self._axes) @ self._axes.T @ self._label


def _label_covariance(task: Task, expected: Tensor, noise: float) -> Tensor:
    mean = expected.mean(0)
    return expected.var(0, correction=0)[None] + noise if task.continuous else mean.diag() - mean.outer(mean)
