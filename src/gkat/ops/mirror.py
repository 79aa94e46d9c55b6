"""A module's whole-number buffer, read without stopping its device in every step."""

from torch import Tensor


class Mirror:
    """The host's copy of a buffer, taken again once the buffer is replaced or written to."""

    def __init__(self) -> None:
        self.value = 0
        self._of: tuple[Tensor | None, int] = None, -1

    def read(self, buffer: Tensor) -> int:
        if buffer.is_cpu or buffer.is_inference() or not self._is_of(buffer):
            self.value = int(buffer)
            self._note(buffer)
        return self.value

    def write(self, buffer: Tensor, value: int) -> None:
        self.value = value
        self._note(buffer.fill_(value))

    def _is_of(self, buffer: Tensor) -> bool:
        return self._of[0] is buffer and self._of[1] == buffer._version

    def _note(self, buffer: Tensor) -> None:
        self._of = (None, -1) if buffer.is_inference() else (buffer, buffer._version)
