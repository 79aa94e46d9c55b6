"""Which jobs a row needs. Some are known only once run 0 has chosen a peer or its settings."""

from benchmarks.accuracy.jobs import OURS, TUNED, Job
from benchmarks.accuracy.rows import RUNS
from benchmarks.accuracy.settings import PEERS

UNTUNED = ("default", "no-attention", "no-labels", "message-passing", "rival")
GROUPS = (*UNTUNED, "tuned", "tuned-peers")


def group_of(row, model):
    if model in OURS:
        return model
    if model.startswith(TUNED):
        return "tuned-peers"
    return "rival" if model == PEERS[row].rival.name else "message-passing"


def best_candidate(row, results):
    """The message-passing model that validates best in run 0; None until all have run."""
    names = [peer.name for peer in PEERS[row.name].candidates]
    if len(names) == 1:
        return names[0]
    if any((row.name, name, 0) not in results for name in names):
        return None
    return max(names, key=lambda name: row.sign * results[row.name, name, 0]["val"])


def jobs(row, groups, results, trials, runs=None):
    """The jobs that can be named, given these results, whether or not they have been run."""
    peers, best = PEERS[row.name], best_candidate(row, results)

    def each_run(model, count=RUNS):
        return [Job(row.name, model, run) for run in range(min(runs or count, count))]

    def tuned(model, trials):
        if (first := results.get((row.name, model, 0))) is None:
            return [Job(row.name, model, 0, trials)]
        found = first["trials"], first["settings"]
        return [Job(row.name, model, job.run, *found) for job in each_run(model)]

    if "default" in groups:
        yield from each_run("default", row.default_runs)
    if "no-attention" in groups:
        yield from each_run("no-attention")
    if "no-labels" in groups and row.kind == "nodes":
        yield from each_run("no-labels")
    if "message-passing" in groups:
        yield from (Job(row.name, peer.name, 0) for peer in peers.candidates)
        yield from each_run(best)[1:] if best else ()
    if "rival" in groups:
        yield from each_run(peers.rival.name)
    if "tuned" in groups:
        yield from tuned("tuned", trials)
    if "tuned" in groups or "tuned-peers" in groups:
        as_ours = results.get((row.name, "tuned", 0), {}).get("trials", trials)
        if best is None and "message-passing" not in groups:
            yield from (Job(row.name, peer.name, 0) for peer in peers.candidates)
        for name in filter(None, (best, peers.rival.name)):
            yield from tuned(TUNED + name, as_ours)
