import numpy as np
import pandas as pd
import pytest

import graphreg
from experiments.paper.recbeer.__main__ import main
from experiments.paper.recbeer.embeddings import MINILM, embed, encode_pretrained
from experiments.paper.recbeer.fashions import FASHIONS, intervention_space, split_users
from experiments.paper.recbeer.features import past_features
from experiments.paper.recbeer.reviews import ASPECTS, read_texts, review_table
from experiments.paper.recbeer.rolling import schemes

YEAR = 365 * 86_400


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
def reviews(file):
    return review_table(file)


def read_rating(model, texts):
    return np.array([[float(text[0]), float(text[-1])] for text in texts], np.float32)


def test_features_match_a_scan_of_the_strictly_earlier_reviews(reviews):
    features = past_features(reviews)
    for at, review in reviews.iloc[::8].iterrows():
        expected = {"beer_abv": review["abv"]}
        for owner, ratings, count in (("beer", ASPECTS, "review_count"), ("user", ["overall"], "user_reviews")):
            past = reviews[(reviews[owner] == review[owner]) & (reviews["time"] < review["time"])]
            expected |= {f"{owner}_{rating}": past[rating].mean() for rating in ratings}
            expected |= {count: len(past), f"{owner}_years": pd.to_datetime(past["time"], unit="s").dt.year.nunique()}
        assert features.loc[at].drop("style").to_dict() == pytest.approx(expected, nan_ok=True)


def test_a_choice_is_a_rating_above_the_beers_median(reviews):
    space = intervention_space(reviews, beers=4)
    assert space["beer"].nunique() == 4
    for at, row in space.iterrows():
        assert row["y"] == (reviews["overall"][at] > np.median(reviews["overall"][reviews["beer"] == row["beer"]]))


def test_a_beer_keeps_a_hundred_reviews(reviews):
    assert len(intervention_space(reviews.assign(beer="one"), beers=1)) == 100


@pytest.mark.parametrize("seed", range(3))
def test_no_text_and_no_user_is_in_both_training_and_test(file, reviews, seed):
    texts = np.array(read_texts(file, reviews.index))
    assert len(set(texts)) < len(texts)
    rng = np.random.default_rng(seed)
    training, test = (side.sample(0.5, 1_500, rng) for side in split_users(intervention_space(reviews, 6), rng))
    assert not set(texts[training["shown"]]) & set(texts[test["shown"]])
    assert not set(reviews["user"][training["visit"]]) & set(reviews["user"][test["visit"]])


@pytest.mark.parametrize("year", [2002, 2010, 2011])
def test_a_year_has_its_fashion_and_real_outcomes(reviews, year):
    rng, space = np.random.default_rng(0), intervention_space(reviews, 6)
    drawn = split_users(space, rng)[0].sample(FASHIONS[year], 6_000, rng)
    assert drawn["camp"].corr(drawn["y"]) == pytest.approx(FASHIONS[year], abs=0.04)
    assert drawn[["camp", "y"]].mean().tolist() == pytest.approx([0.5 + FASHIONS[year] / 3, 0.5], abs=0.03)
    shown, visit = space.loc[drawn["shown"]], space.loc[drawn["visit"]]
    assert shown["y"].tolist() == drawn["y"].tolist()
    assert shown["beer"].tolist() == visit["beer"].tolist()
    assert (drawn["shown"] != drawn["visit"]).all()


def test_the_schemes_come_from_their_graphs():
    causal, anticausal, _, _, sampled, _ = (graphreg.derive(scheme.graph) for scheme in schemes(epochs=1))
    assert (causal.invariance, anticausal.invariance, sampled.status) == ("marginal", "conditional", "none_valid")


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
    assert "refused" in rows["graphreg's defaults, graph of the sampling"]
    assert float(rows["graphreg's defaults, causal graph"][0]) > 75  # this encoder reads the rating off the text
    assert (tmp_path / "recbeer.png").read_bytes().startswith(b"\x89PNG")


def test_too_few_reviews_end_in_a_message(file, tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["--quick", "--beers", "1", "--data", str(file), "--output", str(tmp_path)], read_rating)
    assert "too few reviews" in capsys.readouterr().err
