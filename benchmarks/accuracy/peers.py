"""A peer's run, and its tuning."""

import time
from dataclasses import replace

import torch

from benchmarks.accuracy import node_training
from benchmarks.accuracy.settings import CAP_SECONDS


def fit(problem, peer):
    torch.manual_seed(problem.seed)
    start = time.process_time()
    _, predictions, course = node_training.train(problem, peer, start + CAP_SECONDS)
    return {"seconds": time.process_time() - start, **problem.scores(predictions), **course}


def search_space(peer):
    """Around the peer's own settings, as `gkat.tune` searches around ours."""
    space = {
        "channels": [
            peer.channels,
            2 * peer.channels if peer.channels < 256 else peer.channels // 2,
        ],
        "layers": [max(1, peer.layers // 2), peer.layers, peer.layers + 2],
        "dropout": [0.0, 0.2, 0.5, peer.dropout],
        "lr": [peer.lr / 3, peer.lr, peer.lr * 2],
    }
    return {name: sorted(set(values)) for name, values in space.items()}


def tune(run, peer, trials, sign):
    """The settings that validate best, and what `run(peer)` gave for them.

    The first trial is the peer as it stands. A repeated suggestion does not count as a trial.
    """
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space, tried = search_space(peer), {}
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=max(3, trials // 3))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial({name: getattr(peer, name) for name in space})
    for _ in range(20 * trials):
        trial = study.ask()
        settings = {name: trial.suggest_categorical(name, space[name]) for name in space}
        if (key := tuple(settings.items())) not in tried:
            tried[key] = run(replace(peer, **settings))
        study.tell(trial, sign * tried[key]["val"])
        if len(tried) == trials:
            break
    best = max(tried, key=lambda key: sign * tried[key]["val"])
    return dict(best), tried[best] | {"tuning_seconds": sum(r["seconds"] for r in tried.values())}
