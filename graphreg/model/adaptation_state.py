"""What a model keeps so that it can adapt without its training table, and the predictor that adapting makes."""

from collections.abc import Container, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from graphreg.data.encoding import FeatureEncoding, Layout
from graphreg.data.encoding.kinds.base import ColumnEncoding
from graphreg.data.tables import Table
from graphreg.model.predictor import Calibration, Predictor, encoded
from graphreg.model.removal import Removal
from graphreg.model.removed_features import COMMON_VALUES, RemovedFeatures
from graphreg.settings import EncoderFactory
from graphreg.stats import seeded, weighted_sum
from graphreg.stats.arrays import whitened

MOST_TRUSTED = 100  # inputs, or random mixtures of more, that a piece is regressed on


class Views(NamedTuple):
    """Three outputs for some rows, each of shape (rows, outputs), and the features that can be relearned.

    The features are those of the pieces, and then what the invariant model knows beyond its anchor.
    """

    invariant: Tensor
    anchor: Tensor
    plain: Tensor
    features: Tensor

    @property
    def outputs(self) -> Tensor:
        """The three outputs, of shape (3, rows, outputs)."""
        return torch.stack(self[:3])

    def take(self, rows: Tensor) -> "Views":
        return Views(*(view[rows] for view in self))


class AdaptationState(nn.Module):
    """What a fit set aside, beside its invariant predictor. It holds no training row.

    Parameters
    ----------
    invariant : Predictor
    plain : Predictor or None
        Plain training's, if it differs and can run on the same inputs.
    pieces : RemovedFeatures
        Its layout is that of those inputs: the invariant predictor's, and the columns that the graph drops.
    anchor_shares : sequence of float
        The invariant predictor's terms that make the *anchor*: the prediction that stays right in a new environment.
    sketch : int
        How many of the anchor's training outputs are kept.

    Attributes
    ----------
    hidden : Removal
        Hides from the anchor the columns whose tie to the label may not carry over.
    ties, direct : Tensor of shape (features, outputs)
        Within the training environments: each feature's slope on the label, and its covariance with the anchor's
        prediction once the label is given.
    entangled : Tensor of shape (pieces,)
        The share of each piece's variance that the anchor's inputs explained, given the label. By the graph it is 0.
    noise : Tensor
        The variance that the anchor leaves of a continuous label, within an environment.
    rows : Tensor
        How many independent rows these figures come from; 0 for a model of format 1, which recorded none.
    """

    ties: Tensor
    direct: Tensor
    entangled: Tensor
    sketch: Tensor
    noise: Tensor
    rows: Tensor

    def __init__(
        self,
        invariant: Predictor,
        plain: Predictor | None,
        pieces: RemovedFeatures,
        anchor_shares: Sequence[float],
        sketch: int,
    ) -> None:
        super().__init__()
        # The invariant predictor is saved on its own, so it is not registered here.
        self._invariant, self.plain, self.pieces = (invariant,), plain, pieces
        self.layout, self.anchor_shares = pieces.layout, tuple(anchor_shares)
        outputs = self.layout.task.outputs
        self.hidden, self.calibration = Removal(invariant.encoding.width).double(), Calibration(outputs).double()
        shapes = {"ties": (pieces.width + outputs, outputs), "sketch": (sketch, outputs), "noise": (), "rows": ()}
        for name, shape in (shapes | {"direct": shapes["ties"], "entangled": (len(pieces.pieces),)}).items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))

    @property
    def invariant(self) -> Predictor:
        return self._invariant[0]

    def forward(self, inputs: Tensor, plain: bool = True) -> Views:
        """Run on rows in this module's layout, in float64. Without `plain`, the invariant output stands in for it."""
        own = inputs[:, self.layout.encoding.indices(self.invariant.encoding.columns)]
        outputs = [term(own) for _, term in self.invariant]
        invariant = weighted_sum(zip(self.invariant.shares, outputs, strict=True))
        if self.hidden.drops:
            outputs = [term(self.hidden(own)) for _, term in self.invariant]
        anchor = self.calibration(weighted_sum(zip(self.anchor_shares, outputs, strict=True)))
        features = torch.cat(
            [self.pieces(inputs), invariant - weighted_sum(zip(self.invariant.shares, outputs, strict=True))], 1
        )
        return Views(invariant, anchor, self.plain(inputs) if plain and self.plain else invariant, features)

    def entanglement(self, inputs: Tensor, features: Tensor, given: Tensor) -> Tensor:
        """Return the share of each piece's variance that the anchor's inputs explain beyond `given`, less chance.

        Only the part of a piece that goes with `given` counts, since no other can pass for a tie to the label.
        """
        encoding, terms = self.invariant.encoding, zip(self.anchor_shares, self.invariant, strict=True)
        removal = max(
            (term.removal for share, (_, term) in terms if share), key=lambda each: each.mask.sum(), default=self.hidden
        )
        own = removal(self.hidden(inputs[:, self.layout.encoding.indices(encoding.columns)]))
        flags = (own[:, self.invariant.layout.coded, None] == torch.arange(COMMON_VALUES)).flatten(1)
        trusted = torch.cat([own, flags], 1)
        trusted = (trusted - trusted.mean(0)) / trusted.std(0).clamp_min(1e-6)
        if trusted.shape[1] > (most := max(1, min(MOST_TRUSTED, len(inputs) // 5))):
            trusted = trusted @ torch.randn(trusted.shape[1], most, generator=seeded()).double()
        given = whitened(given)
        trusted = whitened(trusted - given @ (given.T @ trusted) / len(inputs))
        parts = (whitened(features[:, span]) for span in self.pieces.spans)
        tied = (whitened(part @ (part.T @ given) / len(inputs)) for part in parts)
        shares = [(part.T @ trusted / len(inputs)).square().sum(1) for part in tied]
        chance = (trusted.shape[1] + 3 * (2 * trusted.shape[1]) ** 0.5) / len(inputs)
        return torch.tensor([max([0.0, *(each - chance).tolist()]) for each in shares], dtype=torch.float64)

    def to_dict(self, read: Container[str]) -> dict[str, Any]:
        """Describe it as `Predictor.to_dict` does."""
        plain = self.plain and self.plain.to_dict(read)
        held = (self.plain or self.invariant).encoding.slices
        others = self.layout.encoding.select([name for name in self.layout.encoding.columns if name not in held])
        return {
            "plain": plain,
            "others": others.to_dict(read),
            "pieces": self.pieces.to_list(),
            "anchor": self.anchor_shares,
            "sketch": len(self.sketch),
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any], invariant: Predictor, encoder: EncoderFactory | None) -> Self:
        """Undo `to_dict`. The tensors are then to be loaded."""
        plain = saved["plain"] and Predictor.from_dict(saved["plain"], invariant.layout.task, encoder)
        layout = (plain or invariant).layout
        if saved.get("others", {}).get("columns"):
            layout = Layout(layout.encoding.joined(FeatureEncoding.from_dict(saved["others"])), layout.task)
        pieces = RemovedFeatures.from_list(layout, saved["pieces"])
        return cls(invariant, plain, pieces, saved["anchor"], saved["sketch"])


class Adjustment(nn.Module):
    """A linear function of an adaptation state's views. It starts as the invariant output, unchanged.

    Attributes
    ----------
    encodings : dict
        What replaces the encodings of some columns. Any numbers that one has beyond the old one's are offsets, which
        are added to the output.
    """

    mix: Tensor
    weights: Tensor
    offset: Tensor

    def __init__(self, features: int, outputs: int) -> None:
        super().__init__()
        self.encodings: dict[str, ColumnEncoding] = {}
        self.register_buffer("mix", torch.tensor([1, 0, 0], dtype=torch.float64))
        self.register_buffer("weights", torch.zeros(features, outputs, dtype=torch.float64))
        self.register_buffer("offset", torch.zeros(outputs, dtype=torch.float64))

    def forward(self, views: Views) -> Tensor:
        """Return the output, of shape (rows, outputs)."""
        return torch.tensordot(self.mix, views.outputs, 1) + views.features @ self.weights + self.offset


class AdaptedPredictor(nn.Module):
    """The torch module of one partition, once it is adapted."""

    own: Tensor
    offsets: Tensor

    def __init__(self, state: AdaptationState, adjustment: Adjustment) -> None:
        super().__init__()
        self.invariant, self.state, self.adjustment = state.invariant, state, adjustment
        old, self.reads_plain = state.layout.encoding, bool(adjustment.mix[2])
        self.encoding = old.updated(adjustment.encodings)
        places = [(self.encoding.indices([name]), at.stop - at.start) for name, at in old.slices.items()]
        self.register_buffer("own", torch.tensor([at for each, width in places for at in each[:width]]))
        offsets, outputs = [at for each, width in places for at in each[width:]], len(adjustment.offset)
        self.register_buffer("offsets", torch.zeros(self.encoding.width, outputs, dtype=torch.float64))
        self.offsets[offsets, [at % outputs for at in range(len(offsets))]] = 1

    @cached_property
    def used(self) -> FeatureEncoding:
        """The encoding of the columns that it reads."""
        pieces, needed = self.state.pieces, set(self.invariant.used.columns)
        for piece, span in zip(pieces.pieces, pieces.spans, strict=True):
            needed.update(piece.columns if self.adjustment.weights[span].any() else ())
        return self.encoding.select([name for name in self.encoding.columns if name in needed or self.reads_plain])

    def forward(self, inputs: Tensor) -> Tensor:
        """Map encoded rows, (rows, width) in float64, to (rows, outputs)."""
        views = self.state(inputs.index_select(1, self.own), plain=self.reads_plain)
        return self.adjustment(views) + inputs @ self.offsets

    @torch.no_grad()
    def predict(self, table: Table) -> Tensor:
        """Return the output for a table."""
        return self(encoded(table, self.encoding, self.used))
