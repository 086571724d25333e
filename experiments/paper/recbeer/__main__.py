"""RecBeer: causal users choose beers from reviews, while the fashion in beer styles changes from year to year.

Section 5.1 of Feder et al. Each scheme is trained on the years from 2002 on, and tested on the year that follows.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import graphreg
from experiments.paper.recbeer.embeddings import Encode, embed, encode_pretrained
from experiments.paper.recbeer.fashions import FASHIONS, SHARP_CHANGES, intervention_space
from experiments.paper.recbeer.features import past_features
from experiments.paper.recbeer.reviews import read_texts, review_table
from experiments.paper.recbeer.rolling import SIZES, Catalog, Scheme, rolling_accuracy, schemes
from experiments.support.reporting import GRAPHS, make_parser, markdown_table, percent, positive, publish

SAMPLE = GRAPHS.parent.parent / "shared" / "data" / "beeradvocate_sample.txt.gz"
PAPER_REVIEWS = 2_924_127


def tabulate(results: pd.DataFrame, compared: list[Scheme]) -> str:
    """Lay out the accuracies by year, and explain each graph that gives nothing to train."""
    years = sorted(results["year"].unique())
    rows = [["*fashion*", *(f"*{FASHIONS[year]:+.2f}*" for year in years), *[""] * 4]]
    refusals = []
    for scheme in compared:
        own = results[results["scheme"] == scheme.name]
        if own.empty:
            rows.append([scheme.name, *["–"] * len(years), "refused", *["–"] * 3])
            refusals.append(f"```text\n{graphreg.derive(scheme.graph).explain()}\n```")
            continue
        accuracy = own.pivot(index="seed", columns="year", values="accuracy")
        yearly = (f"{100 * accuracy[year].mean():.1f}" for year in years)
        overall = percent(accuracy.mean(axis=1)), percent(accuracy.min(axis=1))
        rows.append(
            [scheme.name, *yearly, *overall, f"{100 * own['training'].mean():.1f}", f"{own['warned'].sum()}/{len(own)}"]
        )
    header = ["Accuracy, %", *map(str, years), "Mean", "Worst year", "Training rows", "Fits that warned"]
    return "\n\n".join([markdown_table(header, rows), *refusals])


def plot(results: pd.DataFrame, title: str) -> Figure:
    """Draw the paper's figure 3, with a band of one standard deviation over the seeds."""
    figure = Figure(figsize=(7, 4))
    axes = figure.subplots()
    years = sorted(results["year"].unique())
    for year in set(SHARP_CHANGES).intersection(years):
        axes.axvspan(year - 0.5, year + 0.5, color="tan", alpha=0.25, linewidth=0)
    axes.axhline(50, color="gray", linestyle=":")
    for (name, own), marker in zip(results.groupby("scheme", sort=False), "os^Dvx", strict=False):
        accuracy = (100 * own["accuracy"]).groupby(own["year"])
        mean, deviation = accuracy.mean(), accuracy.std().fillna(0)
        (line,) = axes.plot(years, mean, marker=marker, label=name)
        axes.fill_between(years, mean - deviation, mean + deviation, color=line.get_color(), alpha=0.12, linewidth=0)
    axes.set(title=title, xlabel="Test year (tan: a sharp change of fashion)", ylabel="Accuracy, %", xticks=years)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, frameon=False, fontsize="small")
    return figure


def main(arguments: Sequence[str] | None = None, encode: Encode = encode_pretrained) -> None:
    """Run the experiment. `encode` turns a model's name and some texts into vectors."""
    parser = make_parser(__doc__)
    parser.add_argument("--data", type=Path, default=SAMPLE, help="a RateBeer or BeerAdvocate file, gzipped or not")
    parser.add_argument("--encoder", metavar="MODEL", help="a Hugging Face model, or its folder")
    parser.add_argument("--beers", type=positive, metavar="N", help="recommend the N most reviewed beers")
    parser.add_argument("--cache", type=Path, help="folder for the embeddings (default: embeddings under --output)")
    options = parser.parse_args(arguments)
    if not options.data.exists():
        parser.error(f"{options.data} does not exist. Give --data a file of RateBeer or BeerAdvocate reviews.")
    chosen = {name: value for name in ("encoder", "beers", "seeds") if (value := getattr(options, name))}
    size = replace(SIZES[options.size], **chosen)
    compared = schemes(size.epochs)
    try:
        reviews = review_table(options.data)
        space = intervention_space(reviews, size.beers)
        texts = read_texts(options.data, space.index)
        vectors = embed(size.encoder, texts, options.cache or options.output / "embeddings", encode)
        catalog = Catalog(space, past_features(reviews).loc[space.index], pd.DataFrame(vectors, index=space.index))
        results = rolling_accuracy(catalog, compared, size)
    except graphreg.GraphregError as error:
        parser.exit(1, f"Error: {error}\n")
    title = "RecBeer" + ", a small replica" * (options.size != "paper" or len(reviews) < PAPER_REVIEWS // 2)
    told = (
        f"{title}: {len(reviews):,} reviews, of which {len(space):,} of {space['beer'].nunique():,} beers can be "
        f"shown; {size.encoder}; {size.rows:,} choices a year; {size.epochs} epochs; seeds: {size.seeds}."
    )
    publish("recbeer", f"{told}\n\n{tabulate(results, compared)}", plot(results, title), options.output)


if __name__ == "__main__":
    main()
