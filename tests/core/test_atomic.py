from pathlib import Path

import pytest

from xlfit import InputError
from xlfit.core.atomic import atomic_write


def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "book.xlsx"
    path.write_bytes(b"old")
    with pytest.raises(RuntimeError), atomic_write(path) as file:
        file.write(b"new")
        raise RuntimeError
    assert [(p.name, p.read_bytes()) for p in tmp_path.iterdir()] == [("book.xlsx", b"old")]


def test_the_file_is_replaced_and_keeps_its_permissions(tmp_path):
    path = tmp_path / "book.xlsx"
    path.write_bytes(b"old")
    path.chmod(0o600)
    mode = path.stat().st_mode
    with atomic_write(path) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode) == (b"new", mode)
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_that_excel_holds_open_is_refused_with_advice(tmp_path, monkeypatch):
    def locked(*_):
        raise PermissionError(13, "The process cannot access the file")

    path = tmp_path / "book.xlsx"
    path.write_bytes(b"old")
    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(InputError, match="open in Excel"), atomic_write(path) as file:
        file.write(b"new")
    assert [p.read_bytes() for p in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize(("name", "reason"), [("no/book.xlsx", "not exist"), (".", "not a file")])
def test_a_bad_place_is_named(tmp_path, name, reason):
    with pytest.raises(InputError, match=reason), atomic_write(tmp_path / name):
        pass
