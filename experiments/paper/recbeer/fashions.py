"""The intervention space, and the yearly fashions under which choices are drawn from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphreg import DataError

# How much the first camp of styles is in fashion, from -1 to 1. The paper gives no levels, only that 2006 and 2008
# resemble the training years and that taste changes sharply in 2007 and 2011.
FASHIONS = {
    2002: 1.0, 2003: 0.5, 2004: 0.85, 2005: 0.65, 2006: 0.75, 2007: -0.85,
    2008: 0.75, 2009: 0.4, 2010: 0.15, 2011: -1.0, 2012: -0.65,
}  # fmt: skip
SHARP_CHANGES = (2007, 2011)
SWAY = 0.5  # times the fashion, is the correlation of the camp with the choice
REVIEWS_PER_ITEM = 100  # as in appendix B.1
TEST_SHARE = 0.3

Positions = NDArray[np.int64]


def intervention_space(reviews: pd.DataFrame, items: int) -> pd.DataFrame:
    """Pair each review that could be shown with its `verdict`: 1 if its rating is in the upper half of its item's.

    Equal ratings go together, by their middle rank, since many equal the median. Each
    of the `items` most reviewed items keeps up to 100 distinct texts. An item needs two of each verdict, one for
    training and one for testing.
    """
    ratings = reviews.groupby("item")["overall"]
    space = reviews.assign(verdict=(ratings.rank() > (ratings.transform("size") + 1) / 2).astype(int))
    space = space[space["digest"] != 0].drop_duplicates("digest")
    popularity = space["item"].value_counts()
    space = space.sort_values("digest").groupby("item").head(REVIEWS_PER_ITEM)  # a digest's order is as good as random
    space = _with_both_verdicts(space, least=2)
    if space.empty:
        raise DataError(
            "too few reviews: no item has two texts rated above its median and two others. Give --data a larger file."
        )
    kept = popularity[popularity.index.isin(space["item"].unique())].index[:items]
    return space.loc[space["item"].isin(kept), ["item", "style", "user", "verdict"]].sort_index()


def split_users(space: pd.DataFrame, rng: np.random.Generator) -> tuple["Market", "Market"]:
    """Divide the users, with the texts that they wrote, into a market for training and one for testing.

    The styles are dealt at random into two camps with about as many reviews each, the same in both markets.
    """
    user, names = pd.factorize(space["user"])
    tested = (rng.random(len(names)) < TEST_SHARE)[user]
    sides = [_with_both_verdicts(space[rows], least=1) for rows in (~tested, tested)]
    sides = [side[side["item"].isin(other["item"].unique())] for side, other in zip(sides, sides[::-1], strict=True)]
    sizes = pd.concat(sides).groupby("item")["style"].transform("first").value_counts().sort_index()
    if len(sizes) < 2:
        raise DataError(
            "too few reviews: a fashion needs items of two styles, each rated above its median and not, both by "
            "training users and by test users. Give --data a larger file, or raise --beers."
        )
    camp, totals = {}, [0, 0]
    for style, size in sizes.sample(frac=1, random_state=rng).items():
        camp[style] = int(totals[1] < totals[0])
        totals[camp[style]] += size
    camps = sides[0].groupby("item")["style"].first().map(camp)
    training, test = (Market(side.assign(camp=side["item"].map(camps))) for side in sides)
    return training, test


@dataclass(frozen=True)
class Market:
    """Part of the intervention space, in which every item has a camp, and reviews of either verdict."""

    space: pd.DataFrame

    def sample(self, fashion: float, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        """Draw one year's choices by selection, as appendix B.1 does: graphs/recbeer_sampled.yaml.

        A user tries the beer if the review that she is shown rates it highly. Which of its reviews are logged depends
        on that choice, so that choices go with the camp that is in fashion.

        Returns
        -------
        DataFrame
            ``visit`` is the review whose author, item and moment give the features. ``shown`` is a review of that
            item, which is the recommendation. ``y`` is the choice.
        """
        camp = rng.integers(2, size=rows)
        visit = _one_with(camp, self.space["camp"].to_numpy(), rng)
        y = np.where(rng.random(rows) < (1 + SWAY * fashion) / 2, camp, 1 - camp)
        item = pd.factorize(self.space["item"])[0]
        shown = _one_with(2 * item[visit] + y, 2 * item + self.space["verdict"].to_numpy(), rng)
        return pd.DataFrame({"visit": self.space.index[visit], "shown": self.space.index[shown], "camp": camp, "y": y})


def _one_with(wanted: Positions, codes: Positions, rng: np.random.Generator) -> Positions:
    """For each wanted code, draw one of the positions at which `codes` has it."""
    order = codes.argsort(kind="stable")
    return order[rng.integers(codes.searchsorted(wanted, "left", order), codes.searchsorted(wanted, "right", order))]


def _with_both_verdicts(space: pd.DataFrame, least: int) -> pd.DataFrame:
    verdicts = space.groupby("item")["verdict"]
    good = verdicts.transform("sum")
    return space[(good >= least) & (verdicts.transform("size") - good >= least)]
