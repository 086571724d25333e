import gzip

import numpy as np
import pytest
from PIL import Image

import graphreg
from experiments.paper import recfashion
from experiments.support.recfashion_data import MNIST_IMAGES, MNIST_LABELS, Items, load_items, show, tint

STYLES = """\
id,gender,masterCategory,subCategory,articleType,baseColour,season,year,usage,productDisplayName
1,Men,Apparel,Topwear,Shirts,Blue,Fall,2011,Casual,Shirt, blue, with stray commas
2,Women,Apparel,Topwear,Tops,Red,Fall,2012,Casual,Café top
3,Women,Apparel,Topwear,Tops,Red,Fall,2012,Casual,Without a picture
4,Boys,Apparel,Topwear,Shirts,Red,Fall,2012,Casual,Small shirt
5,Men,Footwear,Shoes,Boots,Red,Fall,2012,Casual,Boots
"""


@pytest.fixture
def kaggle(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "styles.csv").write_text(STYLES, encoding="utf-8")
    Image.new("L", (53, 80), 200).save(tmp_path / "images" / "2.jpg")
    for name in (1, 4, 5):
        Image.new("RGB", (60, 80), (40, 40, 40)).save(tmp_path / "images" / f"{name}.jpg")
    return tmp_path


@pytest.fixture
def mnist(tmp_path):
    """Ten kinds of item, each brighter than the last."""
    kinds = np.arange(200, dtype=np.uint8) % 10
    (tmp_path / MNIST_IMAGES).write_bytes(gzip.compress(bytes(16) + np.repeat(20 * kinds, 28 * 28).tobytes()))
    (tmp_path / MNIST_LABELS).write_bytes(gzip.compress(bytes(8) + kinds.tobytes()))
    return tmp_path


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("cp1252", "\r\n")])
def test_the_kaggle_folder_gives_the_apparel_of_men_and_women(kaggle, encoding, newline):
    (kaggle / "styles.csv").write_text(STYLES, encoding=encoding, newline=newline)
    items = load_items(kaggle)
    assert items.attribute.tolist() == [False, True]
    assert items.gray.shape == (2, 14, 14)
    assert items.gray.mean((1, 2)) == pytest.approx([40, 200], abs=1)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("styles.csv", STYLES.replace(",", ";"), "header lacks gender, id, masterCategory"),
        ("styles.csv", STYLES.replace("Apparel", "Bags"), "no apparel"),
        ("styles.csv", STYLES.replace("Women", "Girls"), "no item has the gender Women"),
        ("images/1.jpg", "not a picture", r"1\.jpg"),
    ],
)
def test_a_damaged_folder_is_refused_with_the_cause(kaggle, file, content, cause):
    (kaggle / file).write_text(content, encoding="utf-8")
    with pytest.raises(graphreg.DataError, match=cause):
        load_items(kaggle)


def test_missing_or_scant_data_ends_the_run_with_advice(kaggle):
    with pytest.raises(SystemExit, match="dataset-fashion-mnist"):
        recfashion.main(["--data", str(kaggle / "absent")])
    with pytest.raises(SystemExit, match="has 2 usable items"):
        recfashion.main(["--data", str(kaggle)])


def test_the_tint_is_that_of_appendix_b2():
    image = tint(np.full((2, 14, 14), 0.5, np.float32), np.array([True, False]))
    assert image[:, :, 0, 0] == pytest.approx(np.array([[0.6, 0.35, 0.35], [0.35, 0.6, 0.35]]))


def test_colour_follows_the_choice_at_each_environments_rate():
    items = Items("blank", np.zeros((12_000, 14, 14), np.uint8), np.arange(12_000) % 2 == 0)
    log = show(items, [0.1, 0.7], np.random.default_rng(0))
    agrees = (log["image"][:, 0, 0, 0] > 0) == log["y"]
    assert [agrees[log["e"] == at].mean() for at in (0, 1)] == pytest.approx([0.1, 0.7], abs=0.02)
    assert (log["y"] == items.attribute).mean() == pytest.approx(0.75, abs=0.02)


def test_the_graph_derives_the_conditional_penalty(graphs):
    assert graphreg.derive(graphreg.load_graph(graphs / "recfashion.yaml")).invariance == "conditional"


def test_a_quick_run_names_its_stand_in(mnist, capsys):
    recfashion.main(["--quick", "--data", str(mnist), "--output", str(mnist)])
    source, _, _, _, *rows = capsys.readouterr().out.splitlines()
    assert "stand-in" in source
    assert len(rows) == 9
    assert (mnist / "recfashion.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_on_the_real_items_the_objective_survives_a_flip_that_ruins_plain_training(shared):
    items = load_items(shared / "data" / "apparel_gray14.npz")
    assert len(items) == 19_973
    rows = {"plain": {"model": "linear", "constraint": "none"}, "derived": {"model": "linear", "method": "projection"}}
    accuracy = recfashion.run(items, [0.2], 1, rows).query("tested == 0.8").set_index("method")["accuracy"]
    assert accuracy["plain"] < 0.35
    assert accuracy["derived"] >= 0.62
