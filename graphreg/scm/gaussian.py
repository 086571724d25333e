"""Linear Gaussian SCMs in closed form: given its discrete variables, the rest of such an SCM is jointly normal."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, product

import numpy as np
from scipy.special import ndtr

from graphreg.scm.claims.terms import Expectation, met
from graphreg.scm.exact import Network, NotEnumerable, normalized
from graphreg.scm.mechanisms import Array, Columns, Linear, Mechanism

_MAX_SIZE = 512  # components times continuous variables
_MAX_PROBES = 20_000_000
_SINGULAR = 1e-10  # the least eigenvalue of a correlation matrix


@dataclass(frozen=True)
class Mixture:
    """A mixture of normal distributions, with a component for each case of some discrete variables.

    Attributes
    ----------
    cases : dict
        The value of each discrete variable, in each component.
    weights, means, covariances : arrays
        With a first axis for the components, and further ones for `names`.
    names : list of str
        The continuous variables.
    """

    cases: dict[str, Array]
    weights: Array
    names: list[str]
    means: Array
    covariances: Array

    @classmethod
    def of(cls, mechanisms: Mapping[str, Mechanism], network: Network, names: Sequence[str]) -> "Mixture":
        """Return the distribution of some variables. No discrete one that they need may have a continuous parent."""
        needed = network.dag.ancestors(names)
        linear = {name: each for name, each in mechanisms.items() if name in needed and isinstance(each, Linear)}
        read = sorted({*names, *(parent for each in linear.values() for parent in each.parents)} - linear.keys())
        joint, order = network.joint(read), list(linear)
        count = np.count_nonzero(joint)
        if not 0 < count * len(order) <= _MAX_SIZE:
            raise NotEnumerable(f"{count:,} cases of {len(order)} linear variables have no closed form here")
        cases, weights = network.states(read, joint)
        means, loadings = np.zeros((count, len(order))), np.zeros((count, len(order), len(order)))
        for at, mechanism in enumerate(linear.values()):
            means[:, at] = mechanism.score(cases | dict(zip(order, means.T, strict=True)))
            for weight, parent in mechanism.score.terms:
                if parent in linear:
                    loadings[:, at] += np.asarray(weight(cases))[..., None] * loadings[:, order.index(parent)]
            loadings[:, at, at] = mechanism.spread(cases)
        kept = [at for at, name in enumerate(order) if name in names]
        covariances = loadings[:, kept] @ loadings[:, kept].mT
        return cls(cases, weights, [order[at] for at in kept], means[:, kept], covariances)

    def weighed(self, factors: Array) -> "Mixture":
        """Return the mixture with each component's weight multiplied."""
        return replace(self, weights=normalized(self.weights * factors))

    def given(self, columns: Columns, rows: int) -> tuple[Array, Array, Array]:
        """Return the weights and means given each row of some variables, and the covariances, which rows share.

        A row that no component can give has the weights 0.
        """
        at, inverse, slopes = self._regression(list(columns))
        points = np.array([columns[self.names[each]] for each in at], dtype=float).reshape(len(at), rows).T
        apart = points[:, None] - self.means[:, at]
        logs = (np.linalg.slogdet(inverse)[1] - np.einsum("nka,kab,nkb->nk", apart, inverse, apart, optimize=True)) / 2
        alike = self._alike(columns, rows)
        logs = np.where(alike, logs, -1e300)
        weights = normalized(alike * self.weights * np.exp(logs - logs.max(axis=1, keepdims=True)))
        means = self.means + np.einsum("kda,nka->nkd", slopes, apart, optimize=True)
        return weights, means, self.covariances - slopes @ self.covariances[:, at]

    def expectation(self, term: Expectation) -> float:
        """Return a mean, or the probability of an event that bounds one continuous variable; NaN if it has none."""
        bounds = [each for each in term.event if each.name in self.names]
        points = [each for each in term.given if each.name in self.names]
        if (
            len(bounds) > 1
            or any(each.sign != "=" for each in points)
            or len({*points}) > len({p.name for p in points})
        ):
            raise NotEnumerable(f"{term} bounds continuous variables in more than one way")
        given, event = (tuple(each for each in part if each.name in self.cases) for part in (term.given, term.event))
        count, columns = len(self.weights), {each.name: np.array([each.value]) for each in points}
        [weights], [means], covariances = self.weighed(met(given, self.cases, count)).given(columns, 1)
        values = replace(term, event=event).averaged(self.cases | dict(zip(self.names, means.T, strict=True)), count)
        for bound in bounds:
            at = self.names.index(bound.name)
            spreads = np.sqrt(covariances[:, at, at].clip(0))
            steady = spreads <= 1e-6 * np.sqrt(self.covariances[:, at, at])
            margins = (float(bound.value or 0) - means[:, at]) / np.where(steady, 1, spreads)
            chances = {"=": 0 * margins, "<": ndtr(margins), ">": ndtr(-margins)}[bound.sign[0]]
            values = values * np.where(steady, met((bound,), {bound.name: means[:, at].round(12)}, count), chances)
        return float(weights @ values) if weights.any() else math.nan

    def gap(self, targets: Sequence[str], against: Sequence[str], given: Sequence[str]) -> float:
        """Return the most that `against` changes the probability of an event of `targets`, among typical values.

        The events are that a target, or the sum of two, lies below a value that is typical of some component.
        """
        (groups, count), (strata, depth), (kinds, width) = map(self._probes, (against, given, self._discrete(targets)))
        at = [self.names.index(name) for name in targets if name in self.names]
        centre, scale = self._moments()
        unit = np.eye(len(self.names)) / scale
        sums = np.array([(unit[a] + unit[b]) / 2 for a, b in combinations_with_replacement(at, 2)] or [0 * centre])
        if count * depth * width * len(sums) * 3 * len(self.weights) ** 2 > _MAX_PROBES:
            raise NotEnumerable("the closed form would take too many cases")
        columns = {name: np.repeat(values, depth) for name, values in groups.items()}
        columns |= {name: np.tile(values, count) for name, values in strata.items()}
        weights, means, covariances = self.given(columns, count * depth)
        # The floor blurs a target that the given variables fix, so that rounding moves no probability.
        spreads = np.sqrt(np.einsum("sa,kab,sb->ks", sums, covariances, sums).clip(1e-6))
        middles = (means - centre) @ sums.T
        cuts = middles[:depth, ..., None] + np.array([-1, 0, 1]) * spreads[..., None]  # of the first of `groups`
        cuts = np.tile(cuts.swapaxes(1, 2).reshape(depth, 1, len(sums), -1), (count, 1, 1, 1))
        below = ndtr((cuts - middles[..., None]) / spreads[..., None])
        chances = np.einsum("nk,vk,nkst->nvst", weights, self._alike(kinds, width), below).reshape(count, depth, -1)
        seen = weights.any(axis=1).reshape(count, depth, 1)
        return max(0.0, float((chances.max(axis=0) - np.where(seen, chances, 1).min(axis=0)).max()))

    def is_affine(self, target: str, inputs: Sequence[str]) -> bool:
        """Say whether the mean of `target` is affine in the continuous `inputs`, in each case of the discrete ones."""
        at, _, slopes = self._regression(inputs)
        own = self.names.index(target)
        lines = np.column_stack([self.means[:, own] - (slopes[:, own] * self.means[:, at]).sum(axis=1), slopes[:, own]])
        first = self._alike({name: self.cases[name] for name in self._discrete(inputs)}, len(lines)).argmax(axis=1)
        return not at or np.allclose(lines[self.weights > 0], lines[first][self.weights > 0], rtol=1e-9, atol=1e-9)

    def sigma_points(self) -> tuple[dict[str, Array], Array]:
        """Return rows and their weights, which give the exact mean of whatever is quadratic in each component."""
        size = len(self.names)
        values, vectors = np.linalg.eigh(self.covariances)
        steps = (vectors * np.sqrt(size * values.clip(0))[:, None]).mT
        points = (self.means[:, None] + np.concatenate([steps, -steps], axis=1)).reshape(-1, size)
        columns = {name: np.repeat(column, 2 * size) for name, column in self.cases.items()}
        return columns | dict(zip(self.names, points.T, strict=True)), np.repeat(self.weights, 2 * size) / (2 * size)

    def _discrete(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name in self.cases]

    def _alike(self, columns: Columns, rows: int) -> Array:
        """Mark, for each row, the components that have its discrete values."""
        alike = np.tile(self.weights > 0, (rows, 1))
        for name in self._discrete(list(columns)):
            alike &= columns[name][:, None] == self.cases[name]
        return alike

    def _regression(self, names: Sequence[str]) -> tuple[list[int], Array, Array]:
        """Return the places of the continuous `names`, their inverse covariance, and all slopes on them."""
        at = [self.names.index(name) for name in names if name in self.names]
        inner = self.covariances[:, at][:, :, at]
        scale = np.sqrt(np.einsum("kaa->ka", inner)).clip(1e-150)
        if at and np.linalg.eigvalsh(inner / scale[:, None] / scale[:, :, None]).min() < _SINGULAR:
            raise NotEnumerable(f"one of {', '.join(self.names[each] for each in at)} has no noise of its own")
        inverse = np.linalg.inv(inner)
        return at, inverse, self.covariances[:, :, at] @ inverse

    def _moments(self) -> tuple[Array, Array]:
        centre = self.weights @ self.means
        variance = self.weights @ (np.einsum("kaa->ka", self.covariances) + (self.means - centre) ** 2)
        return centre, np.where(variance > 0, np.sqrt(variance), 1)

    def _probes(self, names: Sequence[str]) -> tuple[dict[str, Array], int]:
        """Return typical rows, and their count: each discrete case, at the mean and a deviation along each axis."""
        discrete, at = self._discrete(names), [self.names.index(name) for name in names if name in self.names]
        centre, scale = self._moments()
        points = centre[at] + np.vstack([np.zeros(len(at)), np.diag(scale[at]), -np.diag(scale[at])])
        cases = set(zip(*(self.cases[name].tolist() for name in discrete), strict=True)) or {()}
        rows = [(*case, *point) for case, point in product(sorted(cases), points)]
        keys = [*discrete, *(self.names[each] for each in at)]
        return {name: np.array([row[place] for row in rows]) for place, name in enumerate(keys)}, len(rows)


def distribution(mechanisms: Mapping[str, Mechanism], network: Network, names: Sequence[str]) -> Network | Mixture:
    """Return what answers exactly for some variables: their closed form if one is linear, and else their tables."""
    if any(isinstance(mechanisms[name], Linear) for name in names):
        return Mixture.of(mechanisms, network, names)
    return network
