"""Dataclasses from plain JSON, checked against their annotations.

A field added in a later release needs a default, so that earlier files still open.
"""

import math
from dataclasses import MISSING, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints


def load(kind: Any, value: Any, where: str) -> Any:
    """`value` as the type `kind`, or a ValueError that names the entry. `Any` is any scalar."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return load(str | bool | int | float, value, where)
    if origin in (Union, UnionType):
        if isinstance(value, dict):
            # Records say which one they are, so that a fault inside one is reported as such.
            tag = value.get("kind")
            for option in filter(is_dataclass, arguments):
                if getattr(option, "kind", tag) == tag:
                    return load(option, value, where)
            raise ValueError(f"{where} is of the unknown kind {tag!r}")
        for option in arguments:
            try:
                return load(option, value, where)
            except ValueError:
                continue
    elif origin is Literal:
        if value in arguments:
            return value
    elif origin is list:
        if isinstance(value, list):
            return [load(arguments[0], item, f"{where}[{i}]") for i, item in enumerate(value)]
    elif isinstance(kind, type) and is_dataclass(kind):
        if isinstance(value, dict):
            return _record(kind, value, where)
    elif kind is float:
        if (type(value) is float and math.isfinite(value)) or (
            type(value) is int and abs(value) < 1e308
        ):
            return float(value)
    elif kind in (str, int, bool, NoneType) and type(value) is kind:
        return value
    raise ValueError(f"{where} cannot be {repr(value)[:40]}")


def _record(kind: Any, value: dict[str, Any], where: str) -> Any:
    hints, entries = get_type_hints(kind), {}
    for field in fields(kind):
        if field.name in value:
            entries[field.name] = load(
                hints[field.name], value[field.name], f"{where}.{field.name}"
            )
        elif field.default is MISSING and field.default_factory is MISSING:
            raise ValueError(f"{where}.{field.name} is missing")
    try:
        return kind(**entries)
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None
