"""Telling that a command has run out of memory, however the failure shows itself."""

import re
from pathlib import Path

from gkat.errors import InputError
from gkat.ulimit import memory_limit
from gkat.words import amount

_ANYWHERE = re.compile(r"(?i)can(?:no|')t allocate memory|out of memory|bad_alloc")
# Without a limit, these have other causes.
_UNDER_A_LIMIT = re.compile(
    r"(?i)failed to map segment|cannot map zero-fill|(?:spawn|create|start) .*thread"
    r"|resource temporarily unavailable|alloc\w* (?:error|fail)|not enough memory"
)
_NEAR = 150_000_000  # bytes below the limit


def shortage() -> InputError:
    advice = "use a part of the data, or train in mini-batches with a smaller --memory"
    if (limit := memory_limit()) is None:
        return InputError(f"There is not enough memory. Use a larger machine, {advice}.")
    return InputError(
        f"There is not enough memory within the limit of {amount(limit)} that ulimit sets. "
        "The libraries alone reserve about 2 GB of address space, and more with many threads. "
        f"Raise the limit, {advice}."
    )


def is_shortage(error: BaseException) -> bool:
    """Also where the cause was taken for something else, such as a damaged file."""
    if isinstance(error, SystemExit | KeyboardInterrupt):
        return False
    if not isinstance(error, InputError):
        if isinstance(error, MemoryError) or _ANYWHERE.search(str(error)):
            return True
        if memory_limit() and _UNDER_A_LIMIT.search(str(error)):
            return True
    return error.__context__ is not None and is_shortage(error.__context__)


def near_limit(process: int, field: str) -> bool:
    """Whether a size in the process's status, such as `VmPeak`, leaves little room."""
    return reported(process, "status", field) * 1024 > (memory_limit() or 2**62) - _NEAR


def reported(process: int, file: str, field: str) -> int:
    """A number that Linux keeps on a process, or 0 if that has just ended."""
    try:
        return int(Path(f"/proc/{process}/{file}").read_text().split(f"{field}:")[1].split()[0])
    except (OSError, IndexError):
        return 0
