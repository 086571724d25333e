import os

from graphreg.files import replacing


def test_a_write_removes_what_a_killed_one_left_and_nothing_else(tmp_path):
    dead, *others = (
        tmp_path / name
        for name in (".0123abcd.out[1].csv", ".4567abcd.out[1].csv", ".0123abcd.b.csv", ".my.out[1].csv")
    )
    for file in dead, *others:
        file.touch()
    with replacing(tmp_path / "out[1].csv") as scratch:
        scratch.write_text("new")
        os.utime(others[0], (1, 1))  # its writer is still at work
    assert set(tmp_path.iterdir()) == {tmp_path / "out[1].csv", *others}
