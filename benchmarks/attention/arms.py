"""One run of one data set: the network and its controls, in the process that calls this."""

import time
from contextlib import contextmanager
from unittest import mock

import torch

import gkat
from benchmarks.accuracy.jobs import commit
from benchmarks.attention.sets import SETS
from benchmarks.common import machine
from gkat.models.gkat import GKATEstimator
from gkat.nn import GKATConv, LabelAttention
from gkat.runs.job import Job

DEPTHS = (1, 2, 6, 15)
IN_FULL = {"tolerance": 0.0, "grace": 0}
"""A control that was cut short would flatter attention."""
NO_ATTENTION = {"attention": 0, "multi_scale": 0, "label_attention": False}


def run_arms(name, run, folder, depths, more):
    """The run's line of the results. `more` are settings for every arm, to try things out."""
    torch.set_num_threads(1)
    own, where = SETS[name], {"machine": machine(), "commit": commit()}
    data = own.read(folder, run)

    def fit(settings):
        start, settings = time.process_time(), IN_FULL | own.settings | settings | more
        model = gkat.fit(
            data, model="gkat", settings=settings, seed=run, device="cpu", progress=False
        )
        return {
            **{part: model.metrics[part][own.metric] for part in ("val", "test")},
            "error": min(model.metrics["history"]["error"]),
            "seconds": time.process_time() - start,
            "settings": model.settings,
        }

    with _sharing_plain_trainings():
        network = fit({})
        plain = fit({"attention": 0})
        by_depth = {depth: fit(_at_depth(network["settings"], depth)) for depth in depths}
        with constant_scores():
            constant = fit({})
    control = min([plain, *by_depth.values()], key=lambda arm: arm["error"])
    depth = min(by_depth, key=lambda depth: by_depth[depth]["error"])
    arms = {"network": network, "control": control, "constant": constant}
    for arm in (control, constant):
        del arm["seconds"]  # They leave out the trainings that were shared.
    return {"row": name, "model": "attention", "run": run, "depth": depth, **arms, **where}


def _at_depth(settings, depth):
    """Masked labels are learnt more slowly, and deep models need their normalisation."""
    slower = {"patience": max(settings["patience"], 15), "norm": settings["norm"] or depth > 2}
    narrow = {"channels": 32} if depth > 2 else {}
    return settings | NO_ATTENTION | slower | narrow | {"layers": depth}


@contextmanager
def constant_scores():
    build = GKATEstimator.build

    def without_scores(*arguments, **options):
        network = build(*arguments, **options)
        for layer in network.modules():
            if isinstance(layer, GKATConv | LabelAttention):
                for name, weight in layer.named_parameters():
                    if name.startswith(("lin_query", "lin_key")):
                        weight.requires_grad_(False).zero_()
        return network

    with mock.patch.object(GKATEstimator, "build", without_scores):
        yield


@contextmanager
def _sharing_plain_trainings():
    """A candidate without attention is the same in every arm, so it is trained once."""
    train, done = Job.train, {}

    def once(job, config, member, on_epoch):
        if config.has_attention:
            return train(job, config, member, on_epoch)
        if (key := repr(config.hyperparameters())) not in done:
            done[key] = train(job, config, member, on_epoch)
        return done[key]

    with mock.patch.object(Job, "train", once):
        yield
