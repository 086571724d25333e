import pytest

from experiments.paper import subclasses


@pytest.fixture(scope="module")
def shifted():
    """Each subclass's own model out of distribution, in percent."""
    results = subclasses.run(10_000, 30_000, seeds=1, trained_on=("believer", "skeptic"))
    own = results[results["shifted"] & (results["trained_on"] == results["tested_on"])]
    return 100 * own.set_index(["method", "trained_on"])["accuracy"]


@pytest.mark.parametrize("method", ["λ > 0", "defaults"])
@pytest.mark.parametrize(("user", "optimum"), [("believer", 75), ("skeptic", 85)])
def test_table_1_a_regularized_model_is_within_a_point_of_its_optimum(shifted, method, user, optimum):
    assert shifted[method, user] == pytest.approx(optimum, abs=1)


def test_table_1_the_unregularized_believer_falls_to_chance(shifted):
    assert shifted["λ = 0", "believer"] == pytest.approx(50, abs=1)


def test_a_quick_run_gives_every_row_and_a_plot(tmp_path, capsys):
    subclasses.main(["--quick", "--output", str(tmp_path / "new")])
    printed, progress = capsys.readouterr()
    assert printed == (tmp_path / "new" / "subclasses.md").read_text(encoding="utf-8")
    assert len(printed.splitlines()) == 2 + 9 + 2
    assert "| exact optimum, invariant | their own | 75.0 / 75.0 |  | 85.0 / 85.0 |" in printed
    assert "subclasses 9/9" in progress
    assert (tmp_path / "new" / "subclasses.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("flags", [["--seeds", "0"], ["--seeds", "two"], ["--quick", "--paper"]])
def test_bad_flags_are_refused(flags, capsys):
    with pytest.raises(SystemExit):
        subclasses.main(flags)
    assert flags[0] in capsys.readouterr().err.splitlines()[-1]
