"""The intervention space, and the yearly fashions under which choices are sampled from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from graphreg import DataError

# The correlation of a beer's camp with the choice. The paper gives no levels, only that 2006 and 2008 resemble
# the training years and that taste changes sharply in 2007 and 2011.
FASHIONS = {
    2002: 0.6, 2003: 0.3, 2004: 0.5, 2005: 0.4, 2006: 0.45, 2007: -0.5,
    2008: 0.45, 2009: 0.25, 2010: 0.1, 2011: -0.6, 2012: -0.4,
}  # fmt: skip
SHARP_CHANGES = (2007, 2011)
REVIEWS_PER_BEER = 100
TEST_SHARE = 0.3


def intervention_space(reviews: pd.DataFrame, beers: int) -> pd.DataFrame:
    """Pair each review that could be shown with the choice that it leads to.

    The choice `y` is 1 where the review's rating is above its beer's median. Each of the `beers` most reviewed beers
    keeps up to 100 distinct texts. A beer needs two of each choice, one for training and one for testing.
    """
    space = reviews.assign(y=(reviews["overall"] > reviews.groupby("beer")["overall"].transform("median")).astype(int))
    space = space[space["digest"] != 0].drop_duplicates("digest")
    popularity = space["beer"].value_counts()
    space = space.sort_values("digest").groupby("beer").head(REVIEWS_PER_BEER)  # a digest's order is as good as random
    space = _with_both_choices(space, least=2)
    if space.empty:
        raise DataError(
            "too few reviews: no beer has two texts rated above its median and two others. Give --data a larger file."
        )
    kept = popularity[popularity.index.isin(space["beer"].unique())].index[:beers]
    return space.loc[space["beer"].isin(kept), ["beer", "style", "user", "y"]].sort_index()


def split_users(space: pd.DataFrame, rng: np.random.Generator) -> tuple["Market", "Market"]:
    """Divide the users, with the texts that they wrote, into a market for training and one for testing.

    The styles are dealt at random into two camps with about as many reviews each, the same in both markets.
    """
    user, names = pd.factorize(space["user"])
    tested = (rng.random(len(names)) < TEST_SHARE)[user]
    sides = [_with_both_choices(space[rows], least=1) for rows in (~tested, tested)]
    sides = [side[side["beer"].isin(other["beer"].unique())] for side, other in zip(sides, sides[::-1], strict=True)]
    sizes = pd.concat(sides).groupby("beer")["style"].transform("first").value_counts().sort_index()
    if len(sizes) < 2:
        raise DataError(
            "too few reviews: a fashion needs beers of two styles, each rated above its median and not, both by "
            "training users and by test users. Give --data a larger file, or raise --beers."
        )
    camp, totals = {}, [0, 0]
    for style, size in sizes.sample(frac=1, random_state=rng).items():
        camp[style] = int(totals[1] < totals[0])
        totals[camp[style]] += size
    camps = sides[0].groupby("beer")["style"].first().map(camp)
    training, test = (Market(side.assign(camp=side["beer"].map(camps))) for side in sides)
    return training, test


@dataclass(frozen=True)
class Market:
    """Part of the intervention space, in which every beer has a camp and can lead to either choice."""

    space: pd.DataFrame

    def sample(self, fashion: float, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        """Draw one year's choices, half of them positive on average.

        Camp 1 gets the share ``1/2 + fashion/3`` of the recommendations, and its correlation with the choice is
        `fashion`, which can be at most 0.62 either way.

        Returns
        -------
        DataFrame
            ``visit`` is the review whose author, beer and moment give the features. ``shown`` is another review of
            that beer, which is the recommendation and gives ``y``.
        """
        share = 1 / 2 + fashion / 3
        covariance = fashion * np.sqrt(share * (1 - share)) / 2
        camp = (rng.random(rows) < share).astype(int)
        y = (rng.random(rows) < 1 / 2 + np.where(camp, covariance / share, -covariance / (1 - share))).astype(int)
        camps, choices, beers = (self.space[column].to_numpy() for column in ("camp", "y", "beer"))
        by_camp = [np.flatnonzero(camps == each) for each in (0, 1)]
        by_beer = self.space.groupby("beer").indices
        visit, shown = np.empty((2, rows), int)
        for row in range(rows):
            # The beer is drawn without regard to the choice, so within a camp only the text can tell y.
            reviews = by_beer[beers[rng.choice(by_camp[camp[row]])]]
            shown[row] = rng.choice(reviews[choices[reviews] == y[row]])
            visit[row] = rng.choice(reviews[reviews != shown[row]])
        return pd.DataFrame({"visit": self.space.index[visit], "shown": self.space.index[shown], "camp": camp, "y": y})


def _with_both_choices(space: pd.DataFrame, least: int) -> pd.DataFrame:
    choices = space.groupby("beer")["y"]
    chosen = choices.transform("sum")
    return space[(chosen >= least) & (choices.transform("size") - chosen >= least)]
