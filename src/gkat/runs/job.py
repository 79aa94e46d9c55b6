"""What is fixed before any model is trained: the encoded task, its split, and the candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from gkat.data import Dataset, Encoder
from gkat.data.pairs import LINKS
from gkat.loaders.memory import Memory
from gkat.models import Estimator
from gkat.models.ensemble import Ensemble
from gkat.models.known_labels import KnownLabels
from gkat.notes import Note, collect_notes, note
from gkat.runs.drift import Profile
from gkat.runs.landmarks import Landmarks
from gkat.runs.options import Options
from gkat.runs.past_labels import PastLabels
from gkat.runs.run import Run
from gkat.runs.seen import Seen
from gkat.runs.start import Start
from gkat.tasks import Task, task_type
from gkat.training.callbacks import Callbacks, OnEpoch
from gkat.training.config import AUTO, Config
from gkat.training.device import CPU, seeded
from gkat.training.distributed import ALONE, ProcessGroup
from gkat.training.problem import Problem
from gkat.training.state import History
from gkat.words import amount


class Trained(NamedTuple):
    estimator: Estimator
    history: History

    @property
    def pruned(self) -> bool:
        return self.estimator.was_pruned(self.history)


@dataclass(frozen=True, eq=False, repr=False)
class Job:
    problem: Problem
    options: Options
    candidates: Sequence[Config]
    """The family's defaults under the user's overrides, the likeliest first."""
    notes: list[Note]
    """Beyond those of reading. Choosing a model may add to them."""
    callbacks: Callbacks
    split: np.ndarray
    """Of the data's rows. The problem's is of the task's examples, which may be others."""
    fingerprint: dict[str, Any] | None = None
    """Given by a checkpoint, and stored with the run."""
    edition: dict[str, int] | None = None
    """Of the defaults, if the candidates are those of an earlier release."""
    others: Sequence[tuple[Options, Sequence[Config]]] = ()
    """Of a blend: the options and the candidates of each member after the first."""
    earlier: Seen | None = None
    """The rows that the network of `--init` has learnt from."""

    def other_members(self, first: Config) -> list["Job"]:
        """They learn the targets on the scales that were chosen for the first."""
        job, jobs = self.under(first), []
        for options, candidates in self.others:
            own = [config.changed(target_transform=first.target_transform) for config in candidates]
            jobs.append(replace(job, options=options, candidates=own, others=()))
        return jobs

    def unblended(self) -> "Job":
        """As the releases before blends trained it: the first member alone, on no text."""
        problem = self.problem
        if (encoder := problem.task.encoder.without_text()) != problem.task.encoder:
            with collect_notes():  # They were made already.
                earlier = Problem.of(problem.task.of(problem.task.data, encoder), problem.split)
            problem = replace(problem, task=earlier.task, train=earlier.train, val=earlier.val)
        return replace(self, problem=problem, others=())

    def shared_out(self) -> "Job | None":
        """This process's part. A family that is not trained in parallel is the leader's alone."""
        if self.options.family.in_parallel:
            return self
        alone = replace(self, problem=replace(self.problem, group=ALONE))
        return alone if self.problem.group.leads else None

    @property
    def chooses_transform(self) -> bool:
        """Whether a target has a heavy tail, and the user has not said what to do about it."""
        tails = any(target.tail for target in self.problem.task.encoder.targets)
        return tails and self.candidates[0].target_transform == AUTO

    def under(self, config: Config) -> "Job":
        return replace(self, problem=self.problem.under(config))

    def train(self, config: Config, member: int, on_epoch: OnEpoch) -> Trained:
        """An ensemble's member 0 is the single model of the same seed."""
        problem = self.problem.under(config)
        if member:  # Not seed + member: ensembles with neighbouring seeds would share members.
            seed = np.random.SeedSequence([problem.seed, member]).generate_state(1)[0]
            problem = replace(problem, seed=int(seed))
        with seeded(problem.seed, problem.device):
            estimator = self.options.family(config, problem.task.encoder).to(problem.device)
            return Trained(estimator, estimator.fit(problem, on_epoch))

    def run(self, model: Ensemble, config: Config) -> Run:
        """With all that it needs to predict, and no scores."""
        problem, task, known = self.problem, self.problem.task, self.problem.known_to(config)
        labels = None
        if known is not None:
            of_edges = task.label_keys() if task.data.pairs else None
            labels = KnownLabels.of(task.data.node_keys, task.encoded, known, of_edges)
        run = Run(model, config, task.encoder, problem.seed, labels, memory=problem.memory)
        links = task.encoder.schema.target.kind == LINKS  # Their rows are drawn anew each time.
        seen = None if links else Seen.of(task, self.split, self.earlier)
        run = replace(run, landmarks=Landmarks.of(task), past=PastLabels.of(task.data))
        return replace(run, profile=Profile.of(*problem.train), seen=seen)

    def varied(self, config: Config, settings: Mapping[str, Any]) -> Config:
        """With other settings, for a trial. A plan that stays the same is not explained again."""
        with seeded(self.problem.seed, CPU):
            changed = config.with_settings(settings, self.problem.task.layout)
            planned = _planned(changed, self.problem, self.options)
        same = all(getattr(planned, name) == getattr(config, name) for name in config.planned)
        return planned.model_copy(update={"reasons": config.reasons}) if same else planned


def prepare(
    data: Dataset,
    options: Options,
    device: torch.device,
    memory: Memory,
    group: ProcessGroup,
    callbacks: Callbacks,
) -> Job:
    callbacks.on_read(data)
    with collect_notes() as notes:
        options = options.for_layout(task_type(data.schema).layout)
        start = Start.load(options.init, options) if options.init else None
        if start:
            task, split = start.task_on(data, options.seed)
            options.threshold = options.threshold or start.threshold_for(task.encoder)
        else:
            encoder, split = Encoder.fit(data, options.seed)
            task = task_type(encoder.schema).of(data, encoder)
        task.check_columns(spread=options.ensemble > 1)
        if options.threshold:
            options.threshold.targets(task.objectives)
        task, of_examples = task.for_training(split, options.seed)
        # Every process has to come to the same plan.
        least = Memory(group.all_min(memory.total), memory.given, group.all_min(memory.accelerator))
        if (floor := least.floor(task.encoded)) > least.total:
            note(
                f"The libraries and this data alone take about {amount(floor)}, so the run cannot "
                f"stay within {amount(least.total)}. It takes as little more as it can."
            )
    callbacks.on_notes(dict.fromkeys(each.text for each in notes))
    problem = replace(
        Problem.of(task, of_examples), seed=options.seed, device=device, memory=least, group=group
    )
    with collect_notes() as more:
        candidates = list_candidates(
            problem, options, start.config_for(task.encoder) if start else None
        )
        if start:
            problem = replace(problem, start=start.weights(candidates[0], task.encoder))
        if "epochs" in options.settings and "epochs" not in options.overrides.settings:
            note(f"The {options.name} model has no epochs, so their number has no effect.")
        others = [(own, list_candidates(problem, own)) for own in options.others]
    problem = problem.under(candidates[0])
    callbacks.on_notes(each.text for each in more)
    _announce(task, split, callbacks)
    job = Job(problem, options, candidates, [*notes, *more], callbacks, split, others=others)
    return replace(job, earlier=start.seen_for(task.encoder)) if start else job


def list_candidates(problem: Problem, options: Options, only: Config | None = None) -> list[Config]:
    overrides, distinct, family = options.overrides, dict[str, Config](), options.family
    with seeded(problem.seed, CPU):  # Checking a kernel draws its seed.
        for default in (
            [only] if only else family.candidates(replace(problem, fixed=options.settings))
        ):
            if only or default.suits(overrides):
                config = default.overridden(overrides, problem.task.layout)
                distinct.setdefault(repr(config.hyperparameters()), config)
        return [_planned(config, problem, options) for config in distinct.values()]


def _planned(config: Config, problem: Problem, options: Options) -> Config:
    return options.family(config, problem.task.encoder).plan(problem, options.overrides.settings)


def _announce(task: Task, split: np.ndarray, callbacks: Callbacks) -> None:
    callbacks.on_stage("Inputs", task.describe_inputs())
    for objective in task.objectives:
        callbacks.on_stage("Task", task.describe(objective))
    train, val, test = task.part_sizes(split)
    callbacks.on_stage("Split", f"{train:,} train, {val:,} val, {test:,} test")
