"""The options that training and tuning share, checked as far as they can be without data."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from gkat.errors import InputError
from gkat.kernels.catalogue import KERNELS
from gkat.models import BLENDS, DEFAULT_MODEL, MODELS, Estimator, family_for
from gkat.tasks.thresholds import Goal
from gkat.training.config import Overrides
from gkat.training.device import PRECISIONS
from gkat.words import known_name

_MOST_FOLDS = 100


class Options:
    """The arguments are those of `gkat.fit`, and the flag `--raw`.

    Of a blend, `family` and `overrides` are its first member's, and `others` the other members'.
    """

    def __init__(
        self,
        *,
        seed: int = 0,
        epochs: int | None = None,
        model: str | None = None,
        kernel: str | None = None,
        kernel_options: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        ensemble: int = 1,
        precision: str = "fp32",
        memory: int | str | None = None,
        device: Any = None,
        raw: bool = False,
        threshold: float | str | None = None,
        folds: int | None = None,
        init: str | PathLike[str] | None = None,
    ) -> None:
        self.seed = whole_number("seed", seed, 0)
        self.ensemble = whole_number("ensemble", ensemble, 1)
        self.threshold = None if threshold is None else Goal.parse(threshold)
        self.folds = None if folds is None else whole_number("folds", folds, 2, _MOST_FOLDS)
        self.init = None if init is None else Path(init).expanduser()
        self.memory, self.device, self.raw = memory, device, raw
        self.model = known_name("model", model, [*BLENDS, *MODELS]) if model else None
        self.name = self.model or DEFAULT_MODEL
        self._families = [MODELS[name] for name in BLENDS.get(self.name, [self.name])]
        if not isinstance(settings, Mapping | None):
            raise InputError(f"settings must be a dict, such as {{'layers': 3}}, not {settings!r}.")
        fixed = {self._setting(name): value for name, value in (settings or {}).items()}
        if epochs is not None:
            epochs = whole_number("epochs", epochs, 1)
            if (other := fixed.setdefault(self._setting("epochs"), epochs)) != epochs:
                raise InputError(f"epochs is given twice, as {epochs} and {other!r}. Keep one.")
        self.settings = fixed
        self.overrides = Overrides(
            {},
            None if kernel is None else known_name("kernel", kernel, KERNELS),
            kernel_options or {},
            known_name("precision", precision, PRECISIONS),
        )
        self._share_out()

    def for_layout(self, layout: str) -> "Options":
        """With the kind of each family that takes such data."""
        options = copy.copy(self)
        options._families = [
            family_for(name, layout) for name in BLENDS.get(self.name, [self.name])
        ]
        options._share_out()
        for name in self.settings:
            if not options._takes(name):
                raise InputError(f"The setting {name} does not apply to {layout}.")
        return options

    def _share_out(self) -> None:
        """Each family gets the settings that it has."""
        self.family, self.others = self._families[0], list[Options]()
        self.overrides = replace(self.overrides, settings=self._own(self.family))
        for family in self._families[1:]:
            other = copy.copy(self)
            other.family, other.overrides, other.others = family, Overrides(self._own(family)), []
            self.others.append(other)

    def _own(self, family: type[Estimator]) -> dict[str, Any]:
        return {k: v for k, v in self.settings.items() if k in family.config_type.settable()}

    def _takes(self, name: str) -> bool:
        configs = [family.config_type for family in self._families]
        return any(name in own.settable() or name in own.tolerated for own in configs)

    def _setting(self, spelling: Any) -> str:
        names = {model: family.config_type.settable() for model, family in MODELS.items()}
        name = known_name("setting", spelling, (n for own in names.values() for n in own))
        if not self._takes(name):
            owners = " or ".join(model for model, own in names.items() if name in own)
            raise InputError(f"The setting {name} applies only to the {owners} model.")
        return name


def whole_number(name: str, value: Any, least: int, most: int = 2**32 - 1) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most:
        return int(value)
    raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}.")
