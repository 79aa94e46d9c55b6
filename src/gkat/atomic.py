"""Writing that either finishes or leaves things as they were."""

import errno
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from gkat.errors import InputError

LOCK, _SCRATCH = ".gkat-lock", ".gkat-scratch-"


def check_writable(path: Path) -> None:
    """Prove that `path` could be written, creating nothing. Mode bits alone can mislead."""
    with writing(path):
        place = Path(os.path.realpath(path))
        home = next(p for p in (place, *place.parents) if p.exists())
        if home == place and not place.is_dir():
            home = place.parent
        with _scratch(home) as scratch:
            (scratch / place.relative_to(home)).mkdir(parents=True, exist_ok=True)


def check_output(path: Path, overwrite: bool, keep: Sequence[Path]) -> None:
    """Refuse a file that cannot be written, or must not be: one of `keep`, or one inside them."""
    with writing(path):
        place = Path(os.path.realpath(path))
        for kept in keep:
            named = place == Path(os.path.realpath(kept))
            if named or (path.exists() and any(_same(p, kept) for p in (place, *place.parents))):
                raise InputError(
                    f"{path} belongs to the input data or to the run, and is never written over. "
                    "Choose another --out."
                )
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a plain file. Give --out the name of a file.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Choose another --out, or add --overwrite.")
    check_writable(path)


def free_name(folder: Path) -> Path:
    """`folder` if it is absent or empty; otherwise the first such of `folder-2`, `folder-3`..."""
    with writing(folder):
        # "." and ".." have no name to number, so their next free name is inside them.
        stem = folder / "gkat" if folder.name in ("", "..") else folder
        name, number = folder, 1
        while os.path.lexists(name) and not (name.is_dir() and not any(name.iterdir())):
            number += 1
            name = stem.with_name(f"{stem.name}-{number}")
        return name


def write_file(path: Path, content: bytes) -> None:
    with writing(path):
        place = Path(os.path.realpath(path))
        place.parent.mkdir(parents=True, exist_ok=True)
        with _scratch(place.parent) as scratch:
            _write(scratch / place.name, content)
            (scratch / place.name).replace(place)


def write_folder(folder: Path, files: Mapping[str, bytes], remove: Sequence[str] = ()) -> None:
    """Put `files` into `folder` and take `remove` out, all or none. Touch nothing else in it.

    A new folder is written beside its place and renamed. One that exists stays where it is:
    it may be a mount point, the working directory, or hold other files.
    """
    with writing(folder):
        place = Path(os.path.realpath(folder))
        place.parent.mkdir(parents=True, exist_ok=True)
        exists = place.is_dir()
        with _scratch(place if exists else place.parent) as scratch:
            new = scratch / "new"
            new.mkdir()
            for name, content in files.items():
                _write(new / name, content)
            if exists:
                _swap(list(files), remove, new, place, scratch / "old")
            else:
                new.rename(place)


def remove_scraps(folder: Path) -> None:
    """What killed processes had half written."""
    for scrap in folder.glob(f"{_SCRATCH}*"):
        shutil.rmtree(scrap, ignore_errors=True)


@contextmanager
def reserved(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder. A folder that is made for this stays only if it is used."""
    with writing(folder):
        place = Path(os.path.realpath(folder))
        made = [path for path in (place, *place.parents) if not path.exists()]
        place.mkdir(parents=True, exist_ok=True)
        try:
            (lock := FileLock(place / LOCK)).acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another run is training into {folder}. Stop it, or choose another folder."
            ) from None
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):  # Network disks may lack locks.
                raise
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            (place / LOCK).unlink(missing_ok=True)
            for path in made:
                path.rmdir()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report the system's refusal under the name that the user gave."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def _same(path: Path, other: Path) -> bool:
    return other.exists() and path.samefile(other)


def _swap(names: list[str], remove: Sequence[str], new: Path, place: Path, old: Path) -> None:
    """All old files leave before a new one enters, so the two sets never mix.

    The first name leaves last and enters first, so it can mark whatever a kill leaves.
    """
    old.mkdir()
    try:
        for name in [*remove, *reversed(names)]:
            if os.path.lexists(place / name):
                (place / name).rename(old / name)
        for name in names:
            (new / name).rename(place / name)
    except BaseException:
        for name in names:
            if not (new / name).exists():
                (place / name).unlink()
        for name in [*remove, *names]:
            if os.path.lexists(old / name):
                (old / name).rename(place / name)
        raise


@contextmanager
def _scratch(home: Path) -> Iterator[Path]:
    with TemporaryDirectory("", _SCRATCH, home, ignore_cleanup_errors=True) as name:
        yield Path(name)


def _write(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        # Otherwise a power cut can leave the final name on an empty file.
        os.fsync(file.fileno())
