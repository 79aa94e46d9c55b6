"""`--init`: training that goes on from another run's network, and encodes its inputs alike."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from torch import Tensor

from gkat.data import TRAIN, UNUSED, Dataset, Encoder, Target
from gkat.data.pairs import LINKS
from gkat.data.preprocessing.labels import fit_targets
from gkat.data.schema import Schema
from gkat.data.splits import assign_split, group_numbers
from gkat.errors import InputError
from gkat.io.relational.apply import conform
from gkat.loaders.memory import Memory
from gkat.models import Estimator
from gkat.notes import note
from gkat.runs.folder import load_run
from gkat.runs.options import Options
from gkat.runs.run import Run
from gkat.runs.seen import Seen
from gkat.tasks import Task, task_type
from gkat.tasks.thresholds import Goal
from gkat.training.config import AUTO, Config
from gkat.training.device import CPU, seeded
from gkat.words import counted, listed, shown


@dataclass(frozen=True, eq=False, repr=False)
class Start:
    run: Run
    network: Estimator
    """Of an ensemble, the first."""

    @staticmethod
    def load(folder: Path, options: Options) -> "Start":
        run = load_run(folder, CPU, Memory.of())
        network = run.model.members[0].starting_point()
        if (name := network.config.model) != (
            options.family.config_type.model_fields["model"].default
        ):
            raise InputError(f"The network of --init is {name!r}. Pass --model {name}.")
        return Start(run, network)

    def task_on(self, data: Dataset, seed: int) -> tuple[Task, np.ndarray]:
        """The task, with this data's targets and the earlier inputs, and the split."""
        old = self.run.encoder
        levels = old.schema.target.level, data.schema.target.level
        if len(set(levels)) > 1:
            raise InputError(
                "The run of --init has a target for each {}, and this data has one for each {}. "
                "Start from a run of the same kind, or leave out --init.".format(*levels)
            )
        if (tables := _tables(old.schema)) != _tables(data.schema):
            raise InputError(
                f"The run of --init read {listed(tables)}, and this one reads "
                f"{listed(_tables(data.schema))}. Give it the same, in that order."
            )
        if data.schema.edges and not data.pairs:
            data = conform(replace(data, read_again=None), old.schema)
        targets, split, _, untargeted = fit_targets(data, seed)
        same = list(map(_meaning, targets)) == list(map(_meaning, old.targets))
        schema = old.schema if old.schema.edges and data.schema.edges else data.schema
        schema = replace(schema, target=data.schema.target, left_out=data.schema.left_out)
        own = {
            "schema": schema,
            "untargeted": untargeted,
            "targets": old.targets if same else targets,
        }
        encoder = replace(old, **own)  # type: ignore[arg-type]
        task = task_type(schema).of(data, encoder)
        head = "" if same else ", with a new head for other targets"
        note(f"The network of --init goes on learning{head}. Only its inputs are used.")
        return task, self._unflattering(task, split, seed)

    def threshold_for(self, encoder: Encoder) -> Goal | None:
        """The earlier run's goal, to be met on the new validation rows."""
        thresholds = self.run.decisions.thresholds
        target = next((own for own in encoder.targets if own.name in thresholds), None)
        if not (target and target.classes and self._same_targets(encoder)):
            return None
        old = thresholds[target.name]
        goal = Goal.parse(old.goal or old.value)._replace(
            of_class=str(target.classes[old.positive])
        )
        note(f"The threshold is that of --init: {shown(goal)}. Pass --threshold for another.")
        return goal

    def seen_for(self, encoder: Encoder) -> Seen | None:
        return self.run.seen if self._same_targets(encoder) else None

    def config_for(self, encoder: Encoder) -> Config:
        config = self.network.config
        scale = config.target_transform if self._same_targets(encoder) else AUTO
        reasons = ["The network has the hyperparameters of the one that it starts from."]
        return config.changed(reasons=reasons, target_transform=scale)

    def weights(self, config: Config, encoder: Encoder) -> dict[str, Tensor]:
        """Those for a network of this config, which must have the same shape."""
        with seeded(0, CPU):
            new = type(self.network)(config, encoder).state()
        dropped = () if self._same_targets(encoder) else self.network.target_keys
        old, own = (
            {
                name: value
                for name, value in state.items()
                if value.ndim and not name.startswith(dropped)
            }
            for state in (self.network.state(), new)
        )
        if {k: v.shape for k, v in old.items()} != {k: v.shape for k, v in own.items()}:
            before, now = self.network.config.hyperparameters(), config.hyperparameters()
            changed = [name for name in now if before.get(name) != now[name] and name != "epochs"]
            raise InputError(
                f"The network of --init has another shape. Leave out any of {listed(changed)} "
                "that changes it."
                if changed
                else "The network of --init has another shape."
            )
        kept = self.network.state().items()
        return {name: value for name, value in kept if name in new and not name.startswith(dropped)}

    def _same_targets(self, encoder: Encoder) -> bool:
        return encoder.targets == self.run.encoder.targets

    def _unflattering(self, task: Task, split: np.ndarray, seed: int) -> np.ndarray:
        """A row that the network has learnt from can neither validate nor test it."""
        data = task.data
        if data.schema.target.kind == LINKS:
            if data.timeline is None:
                note("Held-out links that --init has learnt from flatter the scores.")
            return split
        if not {own.name for own in self.run.encoder.targets} & set(data.targets.columns):
            return split
        learnt = (self.run.parts_in_training(task) == TRAIN) & (split != UNUSED)
        if not (held_out := learnt & (split > TRAIN)).any():
            return split
        if data.split is not None or data.timeline is not None:
            rows = counted(int(held_out.sum()), "held-out row")
            note(f"--init has learnt from {rows}, which are left out.")
            return np.where(held_out, UNUSED, split)
        note(
            f"--init has learnt from {counted(int(learnt.sum()), 'row')}. Only others are held out."
        )
        if data.groups is not None:
            groups = group_numbers(data.groups)
            learnt = np.isin(groups, groups[learnt]) & (split != UNUSED)
        rest = np.where((learnt | (split == UNUSED))[:, None], np.nan, task.y)
        classes = [own.classes is not None for own in task.encoder.targets]
        try:
            return np.where(learnt, TRAIN, assign_split(data, rest, classes, seed))
        except InputError:
            raise InputError(
                "--init has learnt from nearly all of these rows, or from their groups, so none "
                "can be held out. Add newer ones."
            ) from None


def _tables(schema: Schema) -> list[str]:
    """Of data in time."""
    tables = schema.temporal.tables if schema.temporal else ()
    return ["--label-delay" if own.role == "labels" else own.name for own in tables]


def _meaning(target: Target) -> tuple:
    return target.name, target.classes, target.censored
