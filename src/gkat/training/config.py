"""Hyperparameters. A config is stored with its run, and the user may fix its settings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from gkat.errors import InputError
from gkat.tasks import MANY_GRAPHS
from gkat.words import counted

AUTO = "auto"


def setting(default: Any, least: float = 0, below: float = math.inf, only: str = "") -> Any:
    """A field that `--set` takes: its range, and the layout that it needs, if any."""
    if isinstance(default, bool):
        return Field(default, description="true or false", json_schema_extra={"only": only})
    wanted = f"{'a whole number' if isinstance(default, int) else 'a number'} of at least {least:g}"
    limit = below if below < math.inf else None
    wanted += f" and below {below:g}" if limit else ""
    return Field(default, ge=least, lt=limit, description=wanted, json_schema_extra={"only": only})


@dataclass(frozen=True)
class Overrides:
    """What the user fixes, whatever the defaults would be."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    kernel: str | None = None
    kernel_options: Mapping[str, Any] = field(default_factory=dict)
    precision: str = "fp32"

    @property
    def names_kernel(self) -> bool:
        return self.kernel is not None or bool(self.kernel_options)


class Config(BaseModel, frozen=True, strict=True, extra="forbid", allow_inf_nan=False):
    """A stored config lacks the fields added after it, so a new field's default changes nothing."""

    planned: ClassVar[tuple[str, ...]] = ()
    """The fields that `Estimator.plan` fits to the machine. A resumed run keeps its own."""

    tolerated: ClassVar[tuple[str, ...]] = ()
    """Settings of other families that it may be given too."""

    model: str
    """The name of its family."""
    reasons: list[str] = []
    """Why it was chosen, a sentence each."""
    target_transform: str = Field(
        default=AUTO,
        pattern=r"^(auto|(log|linear)(, ?(log|linear))*)$",
        description="auto, log or linear, or one of the last two for each numeric target",
        json_schema_extra={"only": ""},
    )
    """It stays `auto`, and goes unlisted, unless it was set or there was a choice to make."""

    @property
    def takes_labels(self) -> bool:
        """Whether training labels are inputs, so that the run has to store them."""
        return False

    @property
    def has_attention(self) -> bool:
        return False

    @property
    def most_epochs(self) -> int:
        return 1

    def describe(self) -> str:
        return self.model

    def effort(self, device: object) -> str:
        """What training it takes."""
        return f"up to {counted(self.most_epochs, 'epoch')} on {device}"

    def search_space(self) -> dict[str, list[Any]]:
        """The values that tuning may try besides the config's own."""
        return {}

    @classmethod
    def settable(cls) -> dict[str, str]:
        """The fields that the user may set, each with the layout that it needs, if any."""
        extras: Any = {name: own.json_schema_extra for name, own in cls.model_fields.items()}
        return {name: extra["only"] for name, extra in extras.items() if extra}

    def settings(self, layout: str) -> dict[str, Any]:
        own = self.hyperparameters()
        return {
            k: own[k] for k, only in self.settable().items() if k in own and only in ("", layout)
        }

    def hyperparameters(self) -> dict[str, Any]:
        unlisted = ["target_transform"] if self.target_transform == AUTO else []
        return self.model_dump(exclude={"reasons", *unlisted})

    def suits(self, overrides: Overrides) -> bool:
        """False if the overrides would turn this candidate into a poor copy of another."""
        return True

    def overridden(self, overrides: Overrides, layout: str) -> Self:
        if overrides.names_kernel:
            raise InputError(f"The {self.model} model takes no kernel.")
        return self.with_settings(overrides.settings, layout)

    def with_settings(self, settings: Mapping[str, Any], layout: str) -> Self:
        for name in settings:
            if (only := self.settable()[name]) not in ("", layout):
                raise InputError(f"The setting {name} applies only to targets in {only}.")
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in settings.items()}
        try:
            return self.model_validate(self.model_dump() | plain)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            wanted = type(self).model_fields[name].description
            raise InputError(f"{name} must be {wanted}, not {settings[name]!r}.") from None

    def changed(self, *reasons: str, **fields: Any) -> Self:
        return self.model_copy(update={"reasons": [*self.reasons, *reasons], **fields})


class TrainConfig(Config, frozen=True):
    """What the trainer and the loaders read."""

    lr: float = setting(0.005, 1e-9, 10)
    weight_decay: float = setting(0.0)
    averaging: float = setting(0.0)
    """Validate and keep an EMA of the weights, over about this many epochs."""
    passes: int = setting(1, 1)
    """Over the training rows in an epoch. On one graph a pass is a single step."""
    epochs: int = setting(300, 1)
    patience: int = setting(50, 1)
    tolerance: float = setting(0.0, below=1)
    """Training also stops if half the patience lowers the error by less than this share."""
    grace: int = setting(0)
    """Epochs after which it is pruned if an earlier candidate is out of reach; 0 is never."""
    batch_size: int = setting(64, 1, only=MANY_GRAPHS)
    precision: str = "fp32"
    """Of the products in a training step. Weights, sums and predictions are always float32."""

    @property
    def most_epochs(self) -> int:
        return self.epochs
