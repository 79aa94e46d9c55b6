"""Stored state from JSON. Never rename a stored field, and give each new one a default."""

import json
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from gkat.errors import InputError

T = TypeVar("T")
strict = with_config(ConfigDict(strict=True, allow_inf_nan=False))
"""Marks a dataclass for `load`. It holds for the dataclasses inside it too."""


def load(kind: type[T], state: Any, name: str) -> T:
    # A table is named after its file, whose name need not be Unicode.
    text = json.dumps(state, ensure_ascii=False).encode(errors="replace")
    try:
        return TypeAdapter(kind).validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, [name, *fault["loc"]]))
        raise InputError(
            f"The stored {name} is damaged: {where}: {fault['msg']}. "
            "Restore config.json, or train again."
        ) from None
