"""Direct transcriptions of the formulas, which share no code with the package."""

from types import SimpleNamespace

import pytest
import torch


def _sides(features, environment, given, least):
    given = torch.zeros_like(environment) if given is None else given
    for value in given.unique():
        for name in environment.unique():
            own = features[(given == value) & (environment == name)]
            rest = features[(given == value) & (environment != name)]
            if min(len(own), len(rest)) >= least:
                yield own, rest


def _gaussians(bandwidths):
    def kernel(a, b):
        squares = (a[:, None] - b[None]).square().sum(2)
        return sum(torch.exp(-squares / (2 * sigma**2)) for sigma in bandwidths)

    return kernel


def _squared_mmd(a, b, kernel, unbiased):
    def among(rows):
        matrix = kernel(rows, rows)
        return (matrix.sum() - matrix.trace()) / (len(rows) * (len(rows) - 1)) if unbiased else matrix.mean()

    return among(a) + among(b) - 2 * kernel(a, b).mean()


def _mmd(features, environment, given=None, *, bandwidths=(1.0,), unbiased=False):
    sides = _sides(features, environment, given, 2 if unbiased else 1)
    return sum((_squared_mmd(a, b, _gaussians(bandwidths), unbiased) for a, b in sides), 0 * features.sum())


def _coral(features, environment, given=None):
    sides = _sides(features, environment, given, 2)
    gaps = ((a.T.cov() - b.T.cov()).square().sum() / features.shape[1] ** 2 for a, b in sides)
    return sum(gaps, 0 * features.sum())


def _penalty(features, environment, given=None, *, distance="mmd"):
    width = features.shape[1]
    features = (features - features.mean(0)) / features.std(0, correction=0)
    gaussians = _gaussians([unit * width**0.5 for unit in (0.5, 1, 2)])
    total = evidence = 0
    for a, b in _sides(features, environment, given, 2):
        if distance == "mmd":
            term = _squared_mmd(a, b, gaussians, True) / 3
        else:
            mean = torch.cat([a, b]).mean(0)
            term = _squared_mmd(a - mean, b - mean, lambda u, v: u @ v.T / width + (u @ v.T / width) ** 2, True)
        others = len(b) / (len(a) + len(b))
        total, evidence = total + 2 * len(a) * others**2 * term, evidence + len(a) * others
    return total / evidence


@pytest.fixture(scope="session")
def formula():
    return SimpleNamespace(mmd=_mmd, coral=_coral, penalty=_penalty)


@pytest.fixture(scope="session")
def batch():
    """Make features, environments and strata, where the environment moves both mean and scale."""

    def make(rows, width, environments=3, strata=2, seed=0):
        random = torch.Generator().manual_seed(seed)
        environment = torch.randint(environments, (rows,), generator=random)
        given = torch.randint(strata, (rows,), generator=random)
        noise = torch.randn(rows, width, generator=random, dtype=torch.float64)
        shift = (environment / environments)[:, None]
        return (noise * (1 + shift) + shift + given[:, None] / strata) / width**0.5, environment, given

    return make


@pytest.fixture(scope="session")
def agree():
    """Assert that two functions of the features have the same value and the same gradient."""

    def check(ours, theirs, features, tolerance=1e-11):
        results = []
        for function in (ours, theirs):
            leaf = features.clone().requires_grad_()
            value = function(leaf)
            results.append((value.detach().double(), torch.autograd.grad(3 * value, leaf)[0]))
        torch.testing.assert_close(*results, rtol=tolerance, atol=tolerance)

    return check
