import json

import numpy as np
import pytest

from graphreg.data.encoding import LabelEncoding
from graphreg.data.encoding.labels import refuse_stray_labels
from graphreg.data.tables import as_table, codes, open_source
from graphreg.errors import DataError


def column(cells):
    return "y,n\n" + "".join(f"{cell},1\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["1", "0", "1.0"], [0, 1]),
        (["yes", "no", " yes "], ["no", "yes"]),
        (["Yes", "no", "Yes"], ["no", "Yes"]),
        (["sold", "kept", "sold."], ["kept", "sold"]),
        (["TRUE", "FALSE", "true"], ["FALSE", "TRUE"]),
        (["10", "9", "10"], [9, 10]),
        (["7", "007", "7"], ["007", "7"]),
        (["NA", "EU", "NA"], ["EU", "NA"]),
    ],
)
def test_classes_of_a_csv(read, cells, classes):
    table = read(column(cells))
    encoder = LabelEncoding.from_dict(json.loads(json.dumps(LabelEncoding.fit(table, "y").to_dict())))
    assert encoder.classes.tolist() == classes
    assert encoder.transform(table).tolist() == [1, 0, 1]


@pytest.mark.parametrize("values", [[True, False], [3, -1], [1.0, 0.0], ["1", "0"], ["b", "B2", "a"], ["10", "9"]])
def test_classes_keep_the_type_they_have_in_memory(values):
    table = as_table({"y": np.array(values)})
    encoder = LabelEncoding.fit(table, "y")
    classes, inverse = np.unique(values, return_inverse=True)
    assert encoder.classes.tolist() == classes.tolist()
    assert encoder.classes.dtype.kind == classes.dtype.kind
    assert encoder.transform(table).tolist() == inverse.tolist()


def test_the_task_follows_the_values():
    tasks = [LabelEncoding.fit(as_table({"y": y}), "y").task for y in (np.arange(20), np.arange(21), [0.5, 1])]
    assert [task.classes for task in tasks] == [20, 0, 0]
    assert len(LabelEncoding.fit(as_table({"y": np.arange(30)}), "y", "classification").classes) == 30


@pytest.mark.parametrize("cells", [[1, "", 0], [1, "NA", 0], ["yes", "NA", "no"], ["a", "?", "b"], [0.5, "n/a", 2]])
def test_a_missing_label_is_named_with_its_line(read, cells):
    with pytest.raises(DataError, match="csv:3: the label is missing"):
        LabelEncoding.fit(read(column(cells)), "y")


def test_two_ways_to_say_yes_are_refused(read):
    with pytest.raises(DataError, match="several ways"):
        LabelEncoding.fit(read(column(["yes", "no", "TRUE", "FALSE"])), "y")


def test_a_new_class_is_named(read):
    with pytest.raises(DataError, match='csv:3: the label "c"'):
        LabelEncoding.fit(as_table({"y": ["a", "b"]}), "y").transform(read(column(["A", "c"])))


def test_environments_merge_spellings_of_one_value(read):
    table = read("year,site\n2019,Paris\n2019.0, paris\n999,Paris\n2020,Re\u0301\n2020,R\u00e9\n")
    found, names = codes(table, ["year", "site"], "environment")
    assert names == ("999, Paris", "2019, Paris", "2020, Ré")
    assert found.tolist() == [1, 1, 0, 2, 2]


def test_chunks_agree_on_a_name():
    source = open_source({"site": ["Paris", "PARIS"]})
    first, second = (codes(source.take(np.array([row])), ["site"], "environment")[1] for row in (0, 1))
    assert first == second


def test_declared_categories_are_taken_as_written(read):
    assert codes(read(column(["a", "A", "?"]), categorical=["y"]), ["y"], "environment")[1] == ("?", "A", "a")


@pytest.mark.parametrize("cell", ["", "NA", "inf"])
def test_a_missing_environment_is_named_with_its_line(read, cell):
    with pytest.raises(DataError, match="csv:3: the environment is"):
        codes(read(column([2019, cell])), ["y"], "environment")


def vetted(table):
    label = LabelEncoding.fit(table, "y")
    refuse_stray_labels(table, label, "auto")
    return label


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["yes", "no"] * 120 + ["yse"], 'csv:242: the label "yse" makes a third class, though all but 1 of 241'),
        ([0, 1] * 120 + [0.5, 0], 'csv:242: the label "0.5" makes this a regression'),
        ([0, 1] * 120 + [120], 'csv:242: the label "120" makes a third class'),
        (["yes/no"] + ["yes", "no"] * 120, 'csv:2: the label "yes/no"'),
        ([*range(-20, 41), 610], 'csv:63: the label "610" is the sum'),
    ],
    ids=range(5),
)
def test_a_stray_label_is_named(read, cells, message):
    with pytest.raises(DataError, match=message):
        vetted(read(column(cells)))


def test_a_row_of_units_is_refused(read):
    with pytest.raises(DataError, match=r'csv:2: .*"kg"'):
        LabelEncoding.fit(read(column(["kg", *range(40)])), "y")


@pytest.mark.parametrize(
    "values",
    [
        [0] * 500 + [1],
        [0, 1] * 500 + [2] * 15,
        [0, 1, 2] * 500 + [3],
        [1, 2, 3, 3.5] * 30,
        np.arange(-30, 31) / 2,
        [0.0] * 50 + [2.5, 7.5] * 5,
    ],
)
def test_labels_that_are_only_uneven_are_not_doubted(values):
    assert len(vetted(table := as_table({"y": values})).transform(table)) == len(values)


@pytest.mark.parametrize(
    ("classes", "positive"),
    [
        (["no", "yes"], "yes"),
        (["TRUE", "false"], "TRUE"),
        ([-1, 1], 1),
        (["10", "9"], "10"),
        (["bought", "not bought"], None),
    ],
)
def test_only_the_words_of_a_label_make_a_class_positive(classes, positive):
    label = LabelEncoding.fit(as_table({"y": classes}), "y")
    assert (None if label.positive is None else label.classes[label.positive]) == positive


@pytest.mark.parametrize("cells", [["a", "A", "b"], ["3.1", "3.10", "3.2"]])
def test_classes_that_differ_only_in_spelling_are_not_merged(read, cells):
    with pytest.raises(DataError, match="one class in several ways"):
        LabelEncoding.fit(read(column(cells)), "y", "classification")
    assert len(LabelEncoding.fit(read(column(cells), categorical=["y"]), "y").classes) == 3


def test_environments_keep_codes_apart():
    values = ["a", "A", "3.1", "3.10", "aBc", "abc", "Oslo", "OSLO"]
    assert len(codes(as_table({"e": values}), ["e"], "environment")[1]) == 7


def test_too_many_classes_are_refused():
    with pytest.raises(DataError, match="201 classes, and the limit is 200"):
        LabelEncoding.fit(as_table({"y": [f"k{at}" for at in range(201)]}), "y")
