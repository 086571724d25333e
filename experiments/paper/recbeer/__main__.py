"""RecBeer: causal users choose beers from reviews, while the fashion in beer styles changes from year to year.

Section 5.1 of Feder et al. Each scheme is trained on the years from 2002 on, and tested on the year that follows.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import graphreg
from experiments.paper.recbeer.corpus import load_corpus
from experiments.paper.recbeer.embeddings import Encode, embed, encode_pretrained
from experiments.paper.recbeer.fashions import FASHIONS, SHARP_CHANGES, intervention_space
from experiments.paper.recbeer.rolling import SIZES, Catalog, rolling_accuracy, schemes
from experiments.support.reporting import make_parser, markdown_table, percent, positive, publish

PAPER_REVIEWS = 2_924_127


def tabulate(results: pd.DataFrame) -> str:
    """Lay out the accuracies by year."""
    years = sorted(results["year"].unique())
    rows = [["*fashion*", *(f"*{FASHIONS[year]:+.2f}*" for year in years), *[""] * 3]]
    for name, own in results.groupby("scheme", sort=False):
        accuracy = own.pivot(index="seed", columns="year", values="accuracy")
        yearly = (f"{100 * accuracy[year].mean():.1f}" for year in years)
        overall = percent(accuracy.mean(axis=1)), percent(accuracy.min(axis=1))
        rows.append([str(name), *yearly, *overall, f"{own['warned'].sum()}/{len(own)}"])
    return markdown_table(["Accuracy, %", *map(str, years), "Mean", "Worst year", "Fits that warned"], rows)


def plot(results: pd.DataFrame, title: str) -> Figure:
    """Draw the paper's figure 3, with a band of one standard deviation over the seeds."""
    figure = Figure(figsize=(7, 4))
    axes = figure.subplots()
    years = sorted(results["year"].unique())
    for year in set(SHARP_CHANGES).intersection(years):
        axes.axvspan(year - 0.5, year + 0.5, color="tan", alpha=0.25, linewidth=0)
    for (name, own), marker in zip(results.groupby("scheme", sort=False), cycle("os^Dvx+")):
        accuracy = (100 * own["accuracy"]).groupby(own["year"])
        mean, deviation = accuracy.mean(), accuracy.std().fillna(0)
        (line,) = axes.plot(years, mean, f"{marker}-", label=name)
        axes.fill_between(years, mean - deviation, mean + deviation, color=line.get_color(), alpha=0.12, linewidth=0)
    axes.set(title=title, xlabel="Test year (tan: a sharp change of fashion)", ylabel="Accuracy, %", xticks=years)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, frameon=False, fontsize="small")
    return figure


def main(arguments: Sequence[str] | None = None, encode: Encode = encode_pretrained) -> None:
    """Run the experiment. `encode` turns a model's name and some texts into vectors."""
    parser = make_parser(__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="a RateBeer or BeerAdvocate file, or a CSV file of reviews"
    )
    parser.add_argument("--encoder", metavar="MODEL", help="a Hugging Face model, or its folder")
    parser.add_argument("--beers", dest="items", type=positive, metavar="N", help="recommend the N most reviewed items")
    parser.add_argument("--cache", type=Path, help="folder for the embeddings (default: embeddings under --output)")
    options = parser.parse_args(arguments)
    chosen = {name: value for name in ("encoder", "items", "seeds") if (value := getattr(options, name))}
    size = replace(SIZES[options.size], **chosen)
    try:
        corpus = load_corpus(options.data)
        space = intervention_space(corpus.reviews, size.items)
        vectors = embed(size.encoder, corpus.texts(space.index), options.cache or options.output / "embeddings", encode)
        catalog = Catalog(space, corpus.features.loc[space.index], pd.DataFrame(vectors, index=space.index))
        results = rolling_accuracy(catalog, schemes(size.epochs), size)
    except graphreg.GraphregError as error:
        parser.exit(1, f"Error: {error}\n")
    title = "RecBeer" + ", a small replica" * (options.size != "paper" or len(corpus.reviews) < PAPER_REVIEWS // 2)
    told = (
        f"{title}: {len(corpus.reviews):,} reviews, of which {len(space):,} of {space['item'].nunique():,} "
        f"beers can be shown; {size.encoder}; {size.rows:,} choices a year; {size.epochs} epochs; "
        f"seeds: {size.seeds}."
    )
    publish("recbeer", f"{told}\n\n{tabulate(results)}", plot(results, title), options.output)


if __name__ == "__main__":
    main()
