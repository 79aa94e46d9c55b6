"""Where a table comes from: a file, a sheet of a workbook, or a frame in memory."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gkat.errors import InputError

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    """What a message calls it."""
    role: str
    """`nodes`, `edges`, `graphs` or `molecules`."""
    path: Path | None = None
    sheet: str | None = None
    frame: Any = None

    def __str__(self) -> str:
        return self.name

    @property
    def stem(self) -> str:
        """A short name for what the rows are, such as `accounts`."""
        return self.sheet or (self.path.name.split(".")[0] if self.path else self.role)


def table_source(given: Any, role: str) -> Source:
    file = existing(given)
    return Source(str(file), role, file)


def existing(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A file's path is needed, not a {type(path).__name__}.")
    file = Path(path).expanduser()
    try:
        file.stat()
    except FileNotFoundError:
        raise InputError(f"{file} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    return file
