"""Time, or any quantity, as the environment."""

import numpy as np
import pandas as pd
import pytest
import torch

from graphreg import Constraint, InvariancePenalty

RANDOM = np.random.default_rng(0)
YEARS = RANDOM.uniform(0, 2, 2048)
SECONDS = (1.7e9 + YEARS * 365 * 86400).astype(np.int64)
TIMES = pd.Series(pd.to_datetime(SECONDS, unit="s"))
NOISE, LABEL = torch.from_numpy(RANDOM.normal(size=2048)), RANDOM.integers(2, size=2048)
FORMS = {
    "datetime64[s]": SECONDS.astype("datetime64[s]"),
    "datetime64[ns]": TIMES.to_numpy().astype("datetime64[ns]"),
    "series": TIMES,
    "zoned": TIMES.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"),
    "datetimes": [moment.to_pydatetime() for moment in TIMES],
    "durations": TIMES - TIMES.min(),
    "integer seconds": torch.from_numpy(SECONDS),
    "float seconds": SECONDS.astype(float),
    "float32 seconds": torch.from_numpy(SECONDS).float(),
    "years": YEARS,
}


@pytest.mark.parametrize("distance", ["mmd", "coral"])
@pytest.mark.parametrize("form", FORMS)
def test_it_sees_a_logit_wax_and_wane(form, distance):
    penalty = InvariancePenalty(Constraint(("x",), ("y",)), distance)
    moving = NOISE + torch.from_numpy(np.sin(2 * np.pi * YEARS) * (2 * LABEL - 1))
    value = penalty(moving, FORMS[form], LABEL)
    assert penalty.skipped == 0 and value > 0.05 > 10 * penalty(NOISE, FORMS[form], LABEL).abs()
    torch.testing.assert_close(value, penalty(moving, YEARS, LABEL), rtol=0.01, atol=0)


@pytest.mark.parametrize(
    ("rows", "spell"), [(256, lambda e: 5000 + e), (2048, lambda e: e / 7), (2048, lambda e: e + 2**40)]
)
def test_ids_of_many_environments_stay_categories(formula, rows, spell):
    e, x = torch.from_numpy(np.random.default_rng(1).integers(300, size=rows)), NOISE[:rows, None]
    x = x + e[:, None] % 2
    value = InvariancePenalty(Constraint(("x",)), "coral")(x, spell(e))
    assert value > 0.1
    if rows == 256:
        torch.testing.assert_close(value, formula.penalty(x, e, distance="coral"))


def test_a_time_is_crossed_with_a_category():
    region = np.array(["north", "south"])[LABEL]
    penalty = InvariancePenalty(Constraint(("x",)))
    moving = NOISE + torch.from_numpy((YEARS - 1) * (2 * LABEL - 1) * 2)
    assert penalty(moving, pd.DataFrame({"time": TIMES, "region": region})) > 0.05 and penalty.skipped == 0
