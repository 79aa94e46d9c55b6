"""Tuning a peer with the sampler of `gkat.tune`, over a like space around its own settings."""

from dataclasses import replace

from gkat.runs.trials import Trial, best_trial, propose


def search_space(peer):
    other_width = 2 * peer.channels if peer.channels < 512 else peer.channels // 2
    space = {
        "channels": [peer.channels, other_width],
        "layers": [max(1, peer.layers // 2), peer.layers, peer.layers + 2],
        "dropout": [0.0, 0.2, 0.5, peer.dropout],
        "lr": [peer.lr / 3, peer.lr, peer.lr * 2],
    }
    if peer.name != "chemprop":  # It has no such option.
        space["weight_decay"] = [0.0, peer.weight_decay, 3 * peer.weight_decay or 1e-4]
    return {name: sorted(set(values)) for name, values in space.items()}


def tune(run, peer, count, sign):
    """What `run(peer)` gave for the settings that validate best. The peer's own come first."""
    space, trials, results = search_space(peer), [], []
    settings = {name: getattr(peer, name) for name in space}
    while settings and len(trials) < count:
        results.append(result := run(replace(peer, **settings)))
        trials.append(Trial(settings, "complete", [-sign * result["val"]], result["seconds"]))
        settings = propose(space, trials, seed=0)
    best, seconds = best_trial(trials), sum(trial.seconds for trial in trials)
    return results[best] | {"settings": trials[best].settings, "tuning_seconds": seconds}
