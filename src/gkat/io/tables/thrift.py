"""Thrift's compact encoding. polars does not tell the sizes that a Parquet footer declares."""

from typing import Any

_TRUE, _FALSE, _BYTE, _DOUBLE, _BINARY, _LIST, _SET, _STRUCT = 1, 2, 3, 7, 8, 9, 10, 12
_INTEGERS = (4, 5, 6)


def read_struct(raw: bytes, start: int) -> tuple[dict[int, Any], int]:
    """Its fields by number, and its end. Damage raises ValueError, IndexError or RecursionError."""
    reader = _Reader(raw, start)
    return reader.struct(), reader.position


class _Reader:
    def __init__(self, raw: bytes, position: int) -> None:
        self.raw, self.position = raw, position

    def byte(self) -> int:
        self.position += 1
        return self.raw[self.position - 1]

    def varint(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            byte = self.byte()
            number |= (byte & 127) << shift
            if byte < 128:
                return number
        raise ValueError("a number is too long")

    def struct(self) -> dict[int, Any]:
        fields, number = {}, 0
        while byte := self.byte():
            step, kind = divmod(byte, 16)
            number = number + step if step else self.value(_INTEGERS[0])
            fields[number] = kind == _TRUE if kind in (_TRUE, _FALSE) else self.value(kind)
        return fields

    def value(self, kind: int) -> Any:
        if kind in _INTEGERS:
            zigzag = self.varint()
            return (zigzag >> 1) ^ -(zigzag & 1)
        if kind == _STRUCT:
            return self.struct()
        if kind in (_BINARY, _DOUBLE):
            size = 8 if kind == _DOUBLE else self.varint()
            self.position += size
            return self.raw[self.position - size : self.position]
        if kind in (_LIST, _SET):
            size, kind = divmod(self.byte(), 16)
            return [self.value(kind) for _ in range(self.varint() if size == 15 else size)]
        if kind in (_TRUE, _FALSE, _BYTE):
            return self.byte()
        raise ValueError(f"there is no type {kind}")
