"""Reviews of beers, or of clothes as a stand-in, in the one form that the experiment needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from experiments.paper.recbeer.features import past_features
from experiments.paper.recbeer.reviews import digest, read_texts, review_table
from graphreg import DataError

#: Each column that is used, by its short name and by its name as published.
CLOTHING_COLUMNS = {
    "item": "Clothing ID",
    "age": "Age",
    "department": "Department Name",
    "class": "Class Name",
    "review": "Review Text",
    "rating": "Rating",
}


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

    goods: str
    reviews: pd.DataFrame
    features: pd.DataFrame
    texts: Callable[[Iterable[int]], list[str]]


def load_corpus(path: Path) -> Corpus:
    """Read a CSV file as Women's E-Commerce Clothing Reviews, and any other as RateBeer or BeerAdvocate."""
    if ".csv" in map(str.lower, path.suffixes):
        return _clothing(path)
    reviews = review_table(path)
    return Corpus("beers", reviews.rename(columns={"beer": "item"}), past_features(reviews), partial(read_texts, path))


def _clothing(path: Path) -> Corpus:
    """The file has no times and no names, so an item is described by all its reviews, and each has its own author."""
    try:
        table = pd.read_csv(path, dtype=str).rename(columns={long: name for name, long in CLOTHING_COLUMNS.items()})
    except (OSError, EOFError, ValueError) as error:
        raise DataError(f"{path} cannot be read: {error}. Give the whole file, in UTF-8.") from error
    if missing := [f"{long} (or {name})" for name, long in CLOTHING_COLUMNS.items() if name not in table]:
        raise DataError(f"{path}:1: the header lacks {', '.join(missing)}. Use the file as published, with commas.")
    table = table[list(CLOTHING_COLUMNS)].dropna()
    if table.empty:
        raise DataError(f"{path}: no review has all of {', '.join(CLOTHING_COLUMNS)}. Give the whole file.")
    numbers = table[["age", "rating"]].apply(pd.to_numeric, errors="coerce")
    for name in numbers.columns[numbers.isna().any()]:
        at = numbers[name].isna().idxmax()
        raise DataError(f"{path}: the {name} of review {at + 1} is {table[name][at]!r}. Write a plain number.")
    texts, ratings = table["review"].str.split().str.join(" "), numbers["rating"].groupby(table["item"])
    reviews = {"item": table["item"], "user": table.index, "overall": numbers["rating"], "digest": texts.map(digest)}
    features = {
        "style": table["department"],
        "item_class": table["class"],
        "item_overall": ratings.transform("mean"),
        "review_count": ratings.transform("size"),
        "user_age": numbers["age"],
    }
    return Corpus(
        "garments",
        pd.DataFrame(reviews | {"style": table["department"]}),
        pd.DataFrame(features),
        lambda index: texts.loc[list(index)].tolist(),
    )
