import errno
import os
from pathlib import Path

import pytest

from gkat import InputError
from gkat.atomic import check_output, check_writable, free_name, reserved, write_file, write_folder

OLD, NEW = {"a": b"old a", "b": b"old b"}, {"a": b"new a", "b": b"new b", "c": b"new c"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_folder_keeps_its_other_files_and_its_place(tmp_path, monkeypatch):
    write_folder(tmp_path / "x" / "run", OLD | {"mine": b"kept"})
    monkeypatch.chdir(tmp_path / "x" / "run")
    write_folder(Path(), NEW)
    assert contents(Path()) == NEW | {"mine": b"kept"}
    assert [path.name for path in (tmp_path / "x").iterdir()] == ["run"]


@pytest.mark.parametrize("step", range(6))
def test_ctrl_c_after_any_rename_brings_the_old_files_back(tmp_path, monkeypatch, step):
    write_folder(tmp_path, OLD | {"d": b"old d"})
    rename, done = Path.rename, []

    def interrupted(self, target):
        done.append(rename(self, target))
        if len(done) == step + 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path, NEW, remove=["d"])
    assert contents(tmp_path) == OLD | {"d": b"old d"}


def test_a_full_disk_leaves_everything_as_it_was(tmp_path, monkeypatch):
    write_folder(tmp_path, OLD)

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    for folder in (tmp_path, tmp_path / "run"):
        with pytest.raises(InputError, match="No space left"):
            write_folder(folder, NEW)
    with pytest.raises(InputError, match="No space left"):
        write_file(tmp_path / "a", b"new")
    assert contents(tmp_path) == OLD


def test_checking_a_place_creates_nothing(tmp_path):
    (tmp_path / "file").touch()
    check_writable(tmp_path / "deep" / "run")
    for bad in ("file/run", "deep/" + "x" * 300):
        with pytest.raises(InputError, match="Cannot write"):
            check_writable(tmp_path / bad)
    assert contents(tmp_path) == {"file": b""}


def test_an_input_is_protected_under_any_name(tmp_path):
    write_folder(tmp_path / "set", OLD)
    (tmp_path / "soft").symlink_to(tmp_path / "set" / "a")
    (tmp_path / "hard").hardlink_to(tmp_path / "set" / "a")
    for out, kept in [("soft", "set/a"), ("hard", "set/a"), ("set/b", "set"), ("set/c", "set/c")]:
        with pytest.raises(InputError, match="never written over"):
            check_output(tmp_path / out, True, [tmp_path / kept])


def test_the_next_free_name(tmp_path):
    assert free_name(tmp_path) == tmp_path
    write_folder(tmp_path / "demo", OLD)
    (tmp_path / "demo-2").touch()
    assert free_name(tmp_path / "demo") == tmp_path / "demo-3"


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_disk_without_locks_still_takes_a_run(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with reserved(tmp_path / "run"):
        write_folder(tmp_path / "run", NEW)
    assert contents(tmp_path / "run") == NEW
