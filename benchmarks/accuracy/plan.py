"""Which jobs a row needs. Some are known only once run 0 has chosen a peer or its settings."""

from benchmarks.accuracy.jobs import OURS, TUNED, Job
from benchmarks.accuracy.settings import LABELLED, PEERS

UNTUNED = ("default", "trees", "message-passing", "rival", "labelled")
GROUPS = (*UNTUNED, "no-attention", "no-labels", "tuned", "tuned-peers")


def group_of(row, model):
    if model in OURS:
        return model
    if model.startswith(TUNED):
        return "tuned-peers"
    if model.startswith(LABELLED):
        return "labelled"
    if (trees := PEERS[row].trees) and model == trees.name:
        return "trees"
    return "rival" if model == PEERS[row].rival.name else "message-passing"


def best_candidate(row, results):
    """The message-passing model that validates best in run 0; None until all have run."""
    names = [peer.name for peer in PEERS[row.name].candidates]
    if len(names) == 1:
        return names[0]
    if any((row.name, name, 0) not in results for name in names):
        return None
    return max(names, key=lambda name: row.sign * results[row.name, name, 0]["val"])


def with_labels(row, name, results):
    """The peer with training labels as inputs if that validates better in run 0, or else itself."""
    plain, labelled = (results.get((row.name, f"{start}{name}", 0)) for start in ("", LABELLED))
    better = plain and labelled and row.sign * labelled["val"] > row.sign * plain["val"]
    return LABELLED + name if better else name


def jobs(row, groups, results, trials, runs=None):
    """The jobs that can be named, given these results, whether or not they have been run."""
    peers, best = PEERS[row.name], best_candidate(row, results)

    def each_run(model):
        return [Job(row.name, model, run) for run in range(min(runs or row.runs, row.runs))]

    def tuned(model, trials):
        if (first := results.get((row.name, model, 0))) is None:
            return [Job(row.name, model, 0, trials)]
        found = first["trials"], first["settings"]
        return [Job(row.name, model, job.run, *found) for job in each_run(model)]

    if "default" in groups:
        yield from each_run("default")
    if "no-attention" in groups:
        yield from each_run("no-attention")
    if "no-labels" in groups and row.kind == "nodes":
        yield from each_run("no-labels")
    if "message-passing" in groups:
        yield from (Job(row.name, peer.name, 0) for peer in peers.candidates)
        yield from each_run(best)[1:] if best else ()
    if "rival" in groups:
        yield from each_run(peers.rival.name)
    if "trees" in groups and peers.trees:
        yield from each_run(peers.trees.name)
    if "labelled" in groups and row.kind == "nodes":
        for name in filter(None, (best, peers.rival.name)):
            if not peers.named(name).labels:
                better = with_labels(row, name, results) != name
                yield from each_run(LABELLED + name)[: None if better else 1]
    if "tuned" in groups:
        yield from tuned("tuned", trials)
    if "tuned" in groups or "tuned-peers" in groups:
        as_ours = results.get((row.name, "tuned", 0), {}).get("trials", trials)
        if best is None and "message-passing" not in groups:
            yield from (Job(row.name, peer.name, 0) for peer in peers.candidates)
        for name in filter(None, (best, peers.rival.name)):
            yield from tuned(TUNED + name, as_ours)
