"""The names of picture files."""

import itertools
import os
import re
from pathlib import Path

from gkat.errors import InputError


def picture_format(path: Path) -> str:
    if (suffix := path.suffix.lower()) not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot tell the format of {path}. End its name with .png, .svg or .pdf.")
    return suffix[1:]


def free_picture(name: str) -> Path:
    """A name in the working folder that nothing has, and that any system and shell can take."""
    stem = "-".join(["explain", *re.findall(r"[A-Za-z0-9_]+", name)])[:60].rstrip("-")
    paths = (Path(f"{stem}.{n}.png" if n > 1 else f"{stem}.png") for n in itertools.count(1))
    return next(path for path in paths if not os.path.lexists(path))
