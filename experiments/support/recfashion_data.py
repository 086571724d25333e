"""The items of RecFashion, and the simulated shoppers who see them in red or green (appendix B.2 of Feder et al.)."""

import csv
import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from graphreg import DataError

SIDE = 14
GENDERS = ("Men", "Women")
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
MNIST_IMAGES, MNIST_LABELS = "train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"
MNIST_ITEMS = 20_000  # as many as the real data has
AGREEMENT = 0.75  # how often the choice follows the item's attribute
SPREAD = (-0.1, -0.05, -0.025, 0.025, 0.05, 0.1)  # of the six environments' rates around their mean

Table = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Items:
    """Gray pictures of shape (items, 14, 14) in bytes, each with the binary attribute that shoppers choose by."""

    source: str
    gray: NDArray[np.uint8]
    attribute: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.gray)

    def take(self, rows: NDArray[np.int64]) -> "Items":
        """Return some of the items."""
        return Items(self.source, self.gray[rows], self.attribute[rows])


def load_items(path: Path) -> Items:
    """Read the Kaggle folder, its prepared .npz file (``x`` and ``gender``), or a folder of Fashion-MNIST."""
    try:
        if (path / "styles.csv").is_file():
            return _kaggle(path)
        if (path / MNIST_IMAGES).is_file():
            return _fashion_mnist(path)
        if path.is_file() and path.suffix.lower() == ".npz":
            with np.load(path) as arrays:
                return _men_and_women(path, arrays["x"], arrays["gender"])
    except DataError:
        raise
    except (OSError, EOFError, KeyError, ValueError, BadZipFile, csv.Error) as error:
        raise DataError(f"{path} cannot be read: {error}. Fetch it again.") from error
    raise DataError(
        f"{path} holds no pictures of clothes. Give --data the folder of Fashion Product Images (with styles.csv and "
        "images/) or its prepared .npz file. For a stand-in, install the Debian package dataset-fashion-mnist."
    )


def _kaggle(folder: Path) -> Items:
    styles = folder / "styles.csv"
    # Only the last field, the product's name, has stray commas or letters beyond ASCII, and it is not used.
    with styles.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader = csv.DictReader(file)
        if missing := {"id", "gender", "masterCategory"}.difference(reader.fieldnames or ()):
            raise DataError(
                f"{styles}:1: the header lacks {', '.join(sorted(missing))}. Use the file as it was published: "
                "UTF-8, with commas."
            )
        apparel = [row for row in reader if row["masterCategory"] == "Apparel"]
    genders = {folder / "images" / f"{row['id']}.jpg": row["gender"] for row in apparel}
    found = [picture for picture in genders if picture.is_file()]  # a few ids were published without one
    if not found:
        raise DataError(f"{folder}: no apparel of styles.csv has a picture. Put them in images/, named ID.jpg.")
    return _men_and_women(
        folder, np.stack([_thumbnail(each) for each in found]), np.array([genders[each] for each in found])
    )


def _thumbnail(path: Path) -> NDArray[np.uint8]:
    with Image.open(path) as picture:
        return np.asarray(picture.convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR))


def _men_and_women(path: Path, gray: NDArray[Any], gender: NDArray[np.str_]) -> Items:
    if gray.dtype != np.uint8 or gray.shape != (len(gender), SIDE, SIDE):
        raise DataError(
            f"{path}: x is {gray.dtype} of shape {gray.shape}. Save uint8 of shape (items, {SIDE}, {SIDE})."
        )
    if absent := [name for name in GENDERS if name not in gender]:
        raise DataError(f"{path}: no item has the gender {absent[0]}. Shoppers choose between Men and Women; add both.")
    adult = np.isin(gender, GENDERS)
    return Items("Fashion Product Images", gray[adult], gender[adult] == GENDERS[1])


def _fashion_mnist(folder: Path) -> Items:
    """It records no gender, so the attribute is whether an item is of the last five of its ten classes."""
    pixels = np.frombuffer(gzip.decompress((folder / MNIST_IMAGES).read_bytes()), np.uint8, offset=16)
    kinds = np.frombuffer(gzip.decompress((folder / MNIST_LABELS).read_bytes()), np.uint8, offset=8)
    halved = pixels.reshape(len(kinds), SIDE, 2, SIDE, 2)[:MNIST_ITEMS].mean((2, 4)).round().astype(np.uint8)
    return Items("Fashion-MNIST, a stand-in for the paper's data", ~halved, kinds[:MNIST_ITEMS] >= 5)  # on white


def tint(gray: NDArray[np.float32], red: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Colour pictures of shape (rows, 14, 14), with values from 0 to 1, red or green: shape (rows, 3, 14, 14)."""
    image = np.repeat(0.7 * gray[:, None], 3, axis=1)
    image[np.arange(len(gray)), np.where(red, 0, 1)] = 0.5 + 0.2 * gray
    return image


def show(items: Items, rates: Sequence[float], rng: np.random.Generator, *, tinted: bool = True) -> Table:
    """Show each item once, in one of the environments. A rate is P(red | bought) = P(green | not bought) there."""
    environment = rng.permutation(len(items)) % len(rates)
    bought = items.attribute == (rng.random(len(items)) < AGREEMENT)
    red = bought == (rng.random(len(items)) < np.asarray(rates)[environment])
    gray = np.divide(items.gray, 255, dtype=np.float32)
    return {"image": tint(gray, red) if tinted else gray, "e": environment, "y": bought.astype(int)}
