"""Reviews of beers, in the one form that the experiment needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from experiments.paper.recbeer.features import past_features
from experiments.paper.recbeer.reviews import ASPECTS, digest, read_texts, review_table
from graphreg import DataError

NUMBERS = ("abv", *ASPECTS, "overall")
COLUMNS = ("user", "item", "style", *NUMBERS, "text")


@dataclass(frozen=True)
class Corpus:
    """A file of reviews.

    Attributes
    ----------
    reviews : DataFrame
        Each review's ``item``, ``style``, ``user``, ``overall`` rating, and the ``digest`` of its text.
    features : DataFrame
        What is known of its item and its author, under the same index.
    texts : callable
        From some of that index to the texts.
    """

    reviews: pd.DataFrame
    features: pd.DataFrame
    texts: Callable[[Iterable[int]], list[str]]


def load_corpus(path: Path) -> Corpus:
    """Read a CSV file with the `COLUMNS`, or else a RateBeer or BeerAdvocate file."""
    if ".csv" in map(str.lower, path.suffixes):
        return _undated(path)
    reviews = review_table(path)
    return Corpus(reviews.rename(columns={"beer": "item"}), past_features(reviews), partial(read_texts, path))


def _undated(path: Path) -> Corpus:
    """With no times, a beer and a user are described by all their reviews."""
    try:
        table = pd.read_csv(path, usecols=COLUMNS, dtype=dict.fromkeys(COLUMNS, str) | dict.fromkeys(NUMBERS, float))
    except (OSError, EOFError, ValueError) as error:
        raise DataError(f"{path} cannot be read: {error}. It needs the columns {', '.join(COLUMNS)}.") from error
    table = table.dropna(subset=["user", "item", "style", "overall", "text"])
    texts, beers, users = table["text"].str.split().str.join(" "), table.groupby("item"), table.groupby("user")
    features = table[["style"]].join(beers[["abv", *ASPECTS]].transform("mean").add_prefix("item_"))
    features["review_count"] = beers["overall"].transform("size")
    features["user_overall"], features["user_reviews"] = (users["overall"].transform(each) for each in ("mean", "size"))
    return Corpus(table.assign(digest=texts.map(digest)), features, lambda index: texts.loc[list(index)].tolist())
