import gzip
import math

import pytest

from experiments.paper.recbeer.reviews import Review, read_reviews, read_texts, review_table
from graphreg import DataError

RATEBEER = {
    "beer/name": "Tin Roof",
    "beer/beerId": "7",
    "beer/ABV": "5.4",
    "beer/style": "K&#246;lsch",
    "review/appearance": "4/5",
    "review/aroma": "6/10",
    "review/palate": "2/5",
    "review/taste": "7/10",
    "review/overall": "13/20",
    "review/time": "1157587200",
    "review/profileName": "user1",
    "review/text": "Nose: pear &amp; hay.  Très sec.",
}
BEERADVOCATE = {
    "beer/beerId": "7",
    "beer/ABV": 5.4,
    "beer/style": "Kölsch",
    "review/appearance": 4.0,
    "review/aroma": 3.0,
    "review/palate": 2.0,
    "review/taste": 3.5,
    "review/overall": 3.25,
    "review/timeUnix": 1157587200,
    "review/timeStruct": {"year": 2006},
    "user/profileName": "user1",
    "review/text": "Nose: pear & hay.\tTrès sec.",
}
EXPECTED = Review("7", "Kölsch", 5.4, "user1", 1157587200, 4, 3, 2, 3.5, 3.25, "Nose: pear & hay. Très sec.")


def blocks(*records):
    return "\n".join("".join(f"{key}: {value}\n" for key, value in record.items()) for record in records)


def literals(*records):
    return "".join(f"{record!r}\n" for record in (*records, {}))


def saved(folder, text):
    (folder / "reviews.txt").write_text(text, encoding="utf-8")
    return folder / "reviews.txt"


@pytest.mark.parametrize("form", [blocks, literals])
@pytest.mark.parametrize("record", [RATEBEER, BEERADVOCATE])
def test_every_form_gives_the_same_review(tmp_path, form, record):
    text = form(record, record)
    packed = tmp_path / "reviews.txt.gz"
    packed.write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")))
    assert list(read_reviews(saved(tmp_path, text))) == list(read_reviews(packed)) == [EXPECTED] * 2


def test_a_dash_is_an_unknown_abv_and_a_text_may_have_paragraphs(tmp_path):
    odd = RATEBEER | {"beer/ABV": "-", "review/text": "Dry.\n\nFinish: short."}
    first, second = read_reviews(saved(tmp_path, blocks(odd, RATEBEER)))
    assert math.isnan(first.abv)
    assert (first.text, second) == ("Dry. Finish: short.", EXPECTED)


def test_reviews_come_before_the_rest_of_the_file_is_parsed(tmp_path):
    reviews = read_reviews(saved(tmp_path, literals(RATEBEER) + "{'beer/name': 'cut sh"))
    assert next(reviews) == EXPECTED
    with pytest.raises(DataError, match=r"reviews.txt:3: the line is not a whole Python dict"):
        next(reviews)


def test_the_table_holds_digests_and_the_texts_are_fetched_by_position(tmp_path):
    file = saved(tmp_path, blocks(*(RATEBEER | {"review/text": text} for text in ("Sour", "", "SOUR", "Sweet"))))
    table = review_table(file)
    assert "text" not in table
    assert table["digest"][1] == 0 != table["digest"][0] == table["digest"][2] != table["digest"][3]
    assert read_texts(file, [3, 0]) == ["Sweet", "Sour"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no reviews"),
        ("name,rating\nTin Roof,4\n", ":1: expected a field"),
        (blocks(RATEBEER, RATEBEER | {"review/taste": "7"}), ":14: the review's review/taste is '7'"),
        (blocks(RATEBEER | {"review/aroma": "6/0"}), "review/aroma is '6/0'"),
        (blocks(RATEBEER | {"review/time": "2006-09-07"}), "review/time is '2006-09-07'"),
        (literals({"beer/beerId": "7"}), ":1: the review has no review/appearance"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        review_table(saved(tmp_path, text))


def test_a_download_that_was_cut_short_is_refused(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(literals(RATEBEER).encode())[:-20])
    with pytest.raises(DataError, match="cannot be read"):
        review_table(tmp_path / "cut.gz")


def test_the_real_samples_are_read_whole(shared):
    assert len(review_table(shared / "data" / "ratebeer_sample.txt")) == 169
    table = review_table(shared / "data" / "beeradvocate_sample.txt.gz")
    assert (len(table), table["beer"].nunique()) == (2_469, 287)
