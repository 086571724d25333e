"""Which columns `init` takes for ids, times, tags and text, and which it leaves alone."""

import numpy as np
import pandas as pd
import pytest

from graphreg import ReadOptions, parse_graph, propose_graph

ROWS = 3_000


def proposed(columns, rng, logit=0, **options):
    rows = pd.DataFrame(columns).assign(e=rng.integers(3, size=ROWS), y=logit > rng.logistic(size=ROWS))
    return propose_graph(rows, environment="e", label="y", **options)


def test_kinds_are_recognized_by_cells_names_and_labels():
    rng = np.random.default_rng(0)
    nameless, other = rng.integers(150, size=(2, ROWS))
    columns = {
        "u": nameless,
        "movieId": other * 7,
        "host": [f"h{each}" for each in rng.integers(1_500, size=ROWS)],
        "created_at": rng.integers(1.6e12, 1.7e12, ROWS),
        "watched": [f"{each} min" for each in other],
        "seen": [list(rng.integers(30, size=each % 4)) for each in other],
        "printed": [str(rng.choice(list("abcde"), each % 4).tolist()) for each in other],
        "title": [f"The Film of {each} (1995)" for each in rng.integers(5_000, size=ROWS)],
        "k": rng.integers(-(2**63), 2**63, 150)[other],
        "StockCode": [f"{85_000 + each}{'' if each % 9 else 'A'}" for each in other],
        "t": rng.integers(1.70e9, 1.71e9, ROWS) * (other > 20),
        "basket": [",".join(map(str, rng.integers(1, 50, 1 + each % 4))) for each in other],
        "name": [f"Red lamp {each}cm" for each in rng.integers(400, size=ROWS)],
    }
    graph = proposed(columns, rng, 1.5 * rng.normal(size=150)[nameless])
    assert " ".join(graph.kinds.values()) == "id id id time tags tags text id id time tags text"


def test_their_look_alikes_are_left_alone():
    rng = np.random.default_rng(0)
    count = rng.integers(150, size=ROWS)
    columns = {
        "days": count,
        "paid": count[::-1],
        "item": [f"{each / 7:.2f}" for each in count],
        "revenue": rng.integers(1e9, 2e9, ROWS),
        "campaign": count % 30,
        "market_cap": np.exp(rng.normal(28, 2, ROWS)).round(),
        "job": [f"Head of unit {each % 60}" for each in count],
        "amount": [f"{each:,}" for each in rng.integers(1_000, 9_000, ROWS)],
        "town": [f"Town{each}, State{each % 5}" for each in count],
        "answer": rng.choice(["Yes, always", "Yes, sometimes", "No, never"], ROWS),
        "band": rng.choice(["20-30", "30-40", "10-12"], ROWS),
        "expires": rng.choice(["2h", "1d"], ROWS),
        "month": rng.choice(["May", "June"], ROWS),
    }
    assert proposed(columns, rng, count / 30 - 2.5).kinds == {}


def test_an_open_date_is_asked_about_and_a_row_id_is_left_out():
    rng = np.random.default_rng(0)
    columns = {"x": rng.random(ROWS), "day": rng.choice(["3/4/2024", "5/6/2024"], ROWS), "id": rng.permutation(ROWS)}
    evidence = proposed(columns, rng).evidence
    assert "is the day or the month first" in evidence["day"].reason
    assert (evidence["id"].verdict, evidence["day"].verdict) == ("left out", "left out")
    answered = proposed(columns, rng, read_options=ReadOptions(kinds={"day": "time:month-first"}))
    assert parse_graph(str(answered)).kinds == {"day": "time:month-first"}


def test_a_copy_of_the_label_is_left_out_even_if_the_same_seed_made_it():
    stars = np.random.default_rng(0).integers(5, size=ROWS)
    rows = pd.DataFrame({"y": stars, "word": np.array(list("abcde"))[stars], "e": np.arange(ROWS) % 3})
    rows["x"] = np.random.default_rng(1).random(ROWS)
    assert "copies the label" in propose_graph(rows, environment="e", label="y").evidence["word"].reason


@pytest.mark.parametrize(
    ("items", "flips", "verdict"), [(30_000, 0, "steady"), (20_000, 0, "steady"), (60, 1, "shifting")]
)
def test_an_id_is_distrusted_for_a_move_and_not_for_being_sparse(items, flips, verdict):
    rng = np.random.default_rng(1)
    item, e, x = rng.integers(items, size=30_000), rng.integers(6, size=30_000), rng.normal(size=30_000)
    logit = 1.5 * rng.normal(size=items)[item] * np.where(e < 2 * flips, -1, 1) + x
    rows = pd.DataFrame({"item": item, "x": x, "e": e, "y": logit > rng.logistic(size=30_000)})
    assert propose_graph(rows, environment="e", label="y").evidence["item"].verdict == verdict
