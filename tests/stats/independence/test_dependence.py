import numpy as np
import pytest
from scipy import stats

from graphreg.data.tables import as_table
from graphreg.data.variables import read_variable
from graphreg.stats.independence import ConditionalTest, Variable


def variable(values):
    values = np.asarray(values).reshape(len(values), -1)
    table = as_table({f"c{index}": column for index, column in enumerate(values.T)})
    return read_variable(table, table.columns)


def run(a, b, given=None):
    return ConditionalTest(Variable.join([], len(a)) if given is None else variable(given)).run(
        variable(a), variable(b)
    )


def logistic(values):
    return 1 / (1 + np.exp(-values))


#: How the given is drawn, and how each of two variables is drawn from it.
INDEPENDENT = {
    "curved": (lambda rng, n: rng.normal(size=n), lambda rng, z: np.sin(2 * z) + 0.3 * rng.normal(size=len(z))),
    "spread": (lambda rng, n: rng.normal(size=n), lambda rng, z: np.exp(z / 2) * rng.normal(size=len(z))),
    "product": (lambda rng, n: rng.normal(size=(n, 2)), lambda rng, z: z.prod(1) + rng.normal(size=len(z))),
    "choice": (lambda rng, n: rng.normal(size=(n, 8)), lambda rng, z: rng.binomial(1, logistic(z.sum(1)))),
    "zeros": (lambda rng, n: rng.normal(size=(n, 2)), lambda rng, z: np.maximum(rng.normal(z.sum(1)), 0)),
    "rare": (lambda rng, n: rng.integers(0, 3, n), lambda rng, z: rng.binomial(1, np.array([0.01, 0.03, 0.9])[z])),
    "blocks": (lambda rng, n: rng.normal(size=(n, 3)), lambda rng, z: z + rng.normal(size=z.shape)),
    "text": (
        lambda rng, n: rng.integers(0, 2, n),
        lambda rng, z: np.array(list("abcdefghijkl"))[rng.integers(9, size=len(z)) + z],
    ),
}


@pytest.mark.parametrize("case", INDEPENDENT)
def test_independent_variables_are_seldom_rejected(case):
    draw_given, draw = INDEPENDENT[case]
    rejected = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        z = draw_given(rng, 600)
        rejected += run(draw(rng, z), draw(rng, z), z).p_value < 0.05
    assert rejected <= stats.binom.ppf(0.99, 40, 0.05)


def test_what_correlation_misses_is_seen():
    rng = np.random.default_rng(0)
    e, y, noise = rng.integers(0, 2, 1000), rng.normal(size=1000), rng.normal(size=1000)
    spread, flipped = run(noise * (1 + 2 * e), e, y), run((2 * e - 1) * y + noise, e, y)
    assert (spread.p_value < 1e-6, spread.curved) == (True, True)
    assert (flipped.p_value < 1e-6, flipped.varying) == (True, True)
    assert run(np.c_[y, (2 * e - 1) * y + noise], e).p_value < 1e-6
    assert run(y**2 + noise, y).p_value < 1e-6


def test_the_effect_is_cohens_w_and_the_partial_correlation():
    rng = np.random.default_rng(0)
    a = rng.integers(0, 3, 8000)
    b = np.where(rng.random(8000) < 0.2, a, rng.integers(0, 3, 8000))
    chi_square = stats.chi2_contingency(stats.contingency.crosstab(a, b).count).statistic
    assert run(a, b).effect == pytest.approx(np.sqrt(chi_square / 8000), abs=0.005)
    z, u, v = rng.normal(size=(3, 8000))
    assert run(z + u, z + 0.3 * u + np.sqrt(0.91) * v, z).effect == pytest.approx(0.3, abs=0.03)


def test_a_missing_given_cell_does_not_pass_for_dependence():
    rng = np.random.default_rng(0)
    z, u, v = rng.normal(size=(3, 2000))
    found = run(z + u, z + v, np.where(np.arange(2000) % 2, z, np.nan))
    assert (found.rows, found.p_value > 0.01) == (1000, True)


def test_what_cannot_be_tested_is_none():
    rng = np.random.default_rng(0)
    z, u = rng.integers(0, 2, 200), rng.normal(size=200)
    assert run(u[:5], z[:5]) is None
    assert run(u, np.zeros(200)) is None
    assert run(u, z, z) is None
    assert run(u, z, rng.normal(size=(200, 300))) is None
