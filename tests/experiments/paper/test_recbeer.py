import numpy as np
import pandas as pd
import pytest

import graphreg
from experiments.paper.recbeer.__main__ import main
from experiments.paper.recbeer.corpus import load_corpus
from experiments.paper.recbeer.embeddings import MINILM, embed, encode_pretrained
from experiments.paper.recbeer.fashions import intervention_space, split_users
from experiments.paper.recbeer.features import past_features
from experiments.paper.recbeer.reviews import ASPECTS, review_table
from experiments.paper.recbeer.rolling import schemes
from experiments.support.reporting import GRAPHS

YEAR = 365 * 86_400
UNDATED = """user,item,style,abv,appearance,aroma,palate,taste,overall,text
a,7,Stout,,4,8,3,9,17,"Dark,\nand  warm"
a,7,Stout,,1,1,1,1,1,
b,7,Stout,,2,4,3,5,9,Too thin
"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """Reviews with tied times and repeated texts. A text begins with its rating."""
    rng, lines = np.random.default_rng(0), []
    for _ in range(480):
        beer, overall = int(rng.integers(6)), int(rng.integers(1, 6))
        record = {f"review/{aspect}": f"{rng.integers(11)}/10" for aspect in ASPECTS} | {
            "beer/beerId": str(beer),
            "beer/style": f"style {beer % 4}",
            "beer/ABV": "-" if beer == 0 else str(4 + beer),
            "review/overall": f"{overall}/5",
            "review/time": str(33 * YEAR + int(rng.integers(20)) * YEAR // 4),
            "review/profileName": f"user{rng.integers(60)}",
            "review/text": f"{overall} {rng.integers(300)}",
        }
        lines.append(repr(record))
    path = tmp_path_factory.mktemp("beer") / "reviews.txt"
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="module")
def corpus(file):
    return load_corpus(file)


def read_rating(model, texts):
    return np.array([[float(text[0]), float(text[-1])] for text in texts], np.float32)


def test_features_match_a_scan_of_the_strictly_earlier_reviews(file):
    reviews = review_table(file)
    features = past_features(reviews)
    for at, review in reviews.iloc[::8].iterrows():
        expected = {"item_abv": review["abv"]}
        for owner, ratings, count in (("beer", ASPECTS, "review_count"), ("user", ["overall"], "user_reviews")):
            past = reviews[(reviews[owner] == review[owner]) & (reviews["time"] < review["time"])]
            name = owner.replace("beer", "item")
            expected |= {f"{name}_{rating}": past[rating].mean() for rating in ratings}
            expected |= {count: len(past), f"{name}_years": pd.to_datetime(past["time"], unit="s").dt.year.nunique()}
        assert features.loc[at].drop("style").to_dict() == pytest.approx(expected, nan_ok=True)


def test_a_verdict_is_a_rating_above_the_items_median_and_ties_join_the_smaller_side(corpus):
    space, reviews = intervention_space(corpus.reviews, items=4), corpus.reviews
    assert space["item"].nunique() == 4
    for at, row in space.iterrows():
        others = reviews["overall"][reviews["item"] == row["item"]]
        assert row["verdict"] == ((others < others[at]).sum() > (others > others[at]).sum())


def test_an_item_keeps_a_hundred_reviews(corpus):
    assert len(intervention_space(corpus.reviews.assign(item="one"), items=1)) == 100


@pytest.mark.parametrize("seed", range(3))
def test_no_text_and_no_user_is_in_both_training_and_test(corpus, seed):
    texts, users = np.array(corpus.texts(corpus.reviews.index)), corpus.reviews["user"]
    assert len(set(texts)) < len(texts)
    rng = np.random.default_rng(seed)
    training, test = (side.sample(0.5, 1_500, rng) for side in split_users(intervention_space(corpus.reviews, 6), rng))
    assert not set(texts[training["shown"]]) & set(texts[test["shown"]])
    assert not set(users[training["visit"]]) & set(users[test["visit"]])


@pytest.mark.parametrize("fashion", [1, 0.15, -0.85])
def test_the_choice_is_the_reviews_verdict_and_goes_with_the_camp_in_fashion(corpus, fashion):
    rng, space = np.random.default_rng(0), intervention_space(corpus.reviews, 6)
    drawn = split_users(space, rng)[0].sample(fashion, 40_000, rng)
    shown, visit = space.loc[drawn["shown"]], space.loc[drawn["visit"]]
    assert shown["item"].tolist() == visit["item"].tolist()
    assert shown["verdict"].tolist() == drawn["y"].tolist()
    assert drawn.groupby(visit["style"].to_numpy())["camp"].nunique().max() == 1
    assert (drawn["camp"].corr(drawn["y"]), drawn["y"].mean()) == pytest.approx((fashion / 2, 0.5), abs=0.015)


def test_the_three_graphs_give_a_marginal_penalty_an_intercept_and_a_cut():
    ends = "", "_sampled", "_nuisance"
    modelled, selected, cut = (graphreg.derive(graphreg.load_graph(GRAPHS / f"recbeer{end}.yaml")) for end in ends)
    assert (modelled.invariance, selected.drifts, selected.constraints, cut.cut) == ("marginal", True, (), ("style",))


def test_undated_reviews_describe_a_beer_by_all_of_them(tmp_path):
    (path := tmp_path / "beers.csv").write_text(UNDATED)
    corpus = load_corpus(path)
    assert corpus.texts(corpus.reviews.index[::-1]) == ["Too thin", "Dark, and warm"]
    assert corpus.features.iloc[1].dropna().to_dict() == {
        "style": "Stout", "item_appearance": 3, "item_aroma": 6, "item_palate": 3, "item_taste": 7, "review_count": 2,
        "user_overall": 9, "user_reviews": 1,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("old", "new", "message"), [("style,", "kind,", "not found.*style"), ("5,9", "5,nine", "nine")]
)
def test_a_flawed_table_is_named(tmp_path, old, new, message):
    (path := tmp_path / "beers.csv").write_text(UNDATED.replace(old, new))
    with pytest.raises(graphreg.DataError, match=message):
        load_corpus(path)


def test_embeddings_are_cached_by_model_and_texts(tmp_path):
    calls = []

    def encode(model, texts):
        calls.append(len(texts))
        return read_rating(model, texts)

    texts = [str(number) for number in range(600)]
    for _ in range(2):
        np.testing.assert_array_equal(embed("a", texts, tmp_path, encode), read_rating("a", texts))
    embed("a", texts[:-1], tmp_path, encode)
    embed("b", texts[:512], tmp_path, encode)
    assert calls == [512, 88, 87, 512]


def test_the_real_encoder_puts_like_reviews_together_whatever_the_batch():
    pytest.importorskip("transformers")
    texts = ["A wonderful, delicious stout, dark and rich.", "The bus was late.", "A great, tasty porter."]
    stout, bus, porter = encode_pretrained(MINILM, texts)
    assert np.linalg.norm(stout - porter) < np.linalg.norm(stout - bus)
    np.testing.assert_allclose(bus, encode_pretrained(MINILM, texts[1:2])[0], atol=1e-4)


def test_a_tiny_run(file, tmp_path):
    main(["--quick", "--data", str(file), "--output", str(tmp_path)], read_rating)
    text = (tmp_path / "recbeer.md").read_text(encoding="utf-8")
    cells = (line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("| "))
    rows = {name: values for name, *values in cells}
    assert text.startswith("RecBeer, a small replica: 480 reviews")
    assert {scheme.name for scheme in schemes(epochs=1)} <= rows.keys()
    assert float(rows["no penalty"][0]) > 60  # this encoder reads the rating off the text
    assert (tmp_path / "recbeer.png").read_bytes().startswith(b"\x89PNG")


def test_too_few_reviews_end_in_a_message(file, tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["--quick", "--beers", "1", "--data", str(file), "--output", str(tmp_path)], read_rating)
    assert "too few reviews" in capsys.readouterr().err
