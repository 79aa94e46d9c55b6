"""What a run tells whoever is watching."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from gkat.data import Dataset
from gkat.training.state import Epoch

OnEpoch = Callable[[Epoch], None]


class Callbacks:
    """By default, nobody is."""

    def on_read(self, data: Dataset) -> None: ...

    def on_notes(self, notes: Iterable[str]) -> None: ...

    def on_warnings(self, warnings: Iterable[str]) -> None:
        """Of a result that holds them too."""

    def on_stage(self, label: str, text: str) -> None:
        """With no `label`, the text continues the last stage."""

    def on_training(
        self, epochs: int, validated: bool, brief: bool = False
    ) -> AbstractContextManager[OnEpoch]:
        """For the time of one training. A `brief` one is among many, and need leave no trace."""
        return nullcontext(lambda _: None)

    def on_scores(self, metrics: dict[str, Any]) -> None: ...
