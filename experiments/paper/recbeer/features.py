"""The paper's table 3: what is known of a beer and of a user before each review is written."""

from collections.abc import Sequence

import pandas as pd

from experiments.paper.recbeer.reviews import ASPECTS


def past_features(reviews: pd.DataFrame) -> pd.DataFrame:
    """Describe each review's beer and author from strictly earlier reviews. An average of no reviews is NaN."""
    beer = _history(reviews, "beer", ASPECTS).add_prefix("item_")
    beer = beer.rename(columns={"item_reviews": "review_count"})  # table 3 counts it as part of the recommendation
    user = _history(reviews, "user", ["overall"]).add_prefix("user_")
    return pd.concat([reviews["style"], reviews["abv"].rename("item_abv"), beer, user], axis=1)


def _history(reviews: pd.DataFrame, owner: str, ratings: Sequence[str]) -> pd.DataFrame:
    # RateBeer's times are whole days, so reviews often tie, and none of a tie is in another's past.
    moments = reviews.assign(reviews=1).groupby([owner, "time"])[[*ratings, "reviews"]].sum()
    keys = moments.index.to_frame()
    keys["time"] = pd.to_datetime(keys["time"], unit="s").dt.year
    moments["years"] = (~keys.duplicated()).astype(int)
    past = moments.groupby(level=owner).cumsum().groupby(level=owner).shift(fill_value=0)
    for rating in ratings:
        past[rating] /= past["reviews"]
    return reviews[[owner, "time"]].join(past, on=[owner, "time"])[past.columns]
