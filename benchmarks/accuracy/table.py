"""The results as Markdown, with a verdict for each row."""

import statistics

from benchmarks.accuracy.jobs import ABLATIONS, OURS, TUNED
from benchmarks.accuracy.plan import best_candidate, with_labels
from benchmarks.accuracy.settings import CAP_SECONDS, LABELLED, PEERS
from benchmarks.common import markdown, mean_and_spread

MISSING = "not run"
METRICS = {"accuracy": "accuracy, %", "auc": "AUC, %", "ap": "AP, %", "spearman": "Spearman, %"}
NAMES = {"sgformer": "SGFormer", "polynormer": "Polynormer", "lightgbm": "LightGBM"}
NAMES |= {"chemprop": "chemprop", "forest": "forest"}
LEGEND = (
    "Test scores, as mean ± standard deviation over runs, and the mean CPU time of a run on one "
    f"thread. Ours includes its cheap baselines. † marks a run that reached {CAP_SECONDS // 60} "
    "minutes. A gap is to the best peer that has been run, on the runs that both have, with its "
    "paired standard error. It is positive where we are better."
)


class RowResults:
    def __init__(self, row, results):
        self.row, self.results = row, results
        peers = PEERS[row.name]
        self.networks = [best_candidate(row, results), peers.rival.name]
        labelled = (with_labels(row, name, results) for name in self.networks)
        self.peers = [peers.trees and peers.trees.name, *labelled]
        self.scale, self.digits = (100, 1) if row.metric in METRICS else (1, 3)

    def runs(self, model):
        return {
            key[2]: one for key, one in self.results.items() if key[:2] == (self.row.name, model)
        }

    def peers_of(self, model):
        """Tuned peers for the tuned model. None stands for one that is absent or not chosen yet."""
        if model != "tuned":
            return self.peers
        return [self.peers[0], *(name and TUNED + name for name in self.networks)]

    def number(self, value, sign=""):
        return "" if value is None else f"{self.scale * value:{sign}.{self.digits}f}"

    def spread(self, runs, part="test"):
        return mean_and_spread([one[part] for one in runs], self.scale, self.digits)

    def cell(self, model):
        if not (runs := list(self.runs(model).values())):
            return MISSING
        name = model.removeprefix(TUNED).removeprefix(LABELLED)
        label = "" if model in OURS else f"{NAMES.get(name, name.upper())} "
        label += "with labels " * model.startswith(LABELLED)
        trials = f", {runs[0]['trials']} trials" if "trials" in runs[0] else ""
        notes = _time(runs) + trials + _short(len(runs), self.row.runs, ", {}")
        return f"{label}{self.spread(runs)} ({notes})"

    def beside(self, model, kind, name):
        """A member or a baseline of our own runs."""
        runs = [one.get(kind, {}).get(name) for one in self.runs(model).values()]
        scored = runs and all(one and one["test"] is not None for one in runs)
        return self.spread(runs) if scored else ""

    def gaps(self, model, peer):
        ours, theirs = self.runs(model), self.runs(peer)
        return [self.row.sign * (ours[n]["test"] - theirs[n]["test"]) for n in ours if n in theirs]

    def against_peers(self, model):
        each = list(filter(None, (self.gaps(model, peer) for peer in self.peers_of(model))))
        if not each:
            return MISSING
        gaps = min(each, key=statistics.mean)
        gap, runs = _rounded(statistics.mean(gaps)), _short(len(gaps), self.row.runs, ", {}")
        if len(gaps) == 1:
            return f"{'above' if gap > 0 else 'not above'} ({self.number(gap, '+')}{runs})"
        error = statistics.stdev(gaps) / len(gaps) ** 0.5
        verdict = "above" if gap > 0 else "level" if -gap <= 2 * error else "below"
        return f"{verdict} ({self.number(gap, '+')} ± {self.number(error)}{runs})"

    def scores(self, model):
        members = [self.beside(model, "members", name) for name in ("gkat", "trees")]
        peers = [self.cell(name) for name in self.peers_of(model)]
        figures = (
            self.beside(model, "baselines", "label_propagation"),
            self.number(self.row.published),
        )
        name = self.row.name + ", tuned" * (model == "tuned")
        metric = METRICS.get(self.row.metric, self.row.metric.upper())
        return name, metric, self.cell(model), *members, *peers, *figures, self.against_peers(model)

    def ablation(self, model):
        both = self.runs("default"), self.runs(model)
        if not (shared := sorted(both[0].keys() & both[1].keys())):
            return None
        both = [[runs[run] for run in shared] for runs in both]
        scores = [self.spread(runs, part) for part in ("val", "test") for runs in both]
        return self.row.name, len(shared), *scores, *map(_time, both)


def tables(rows, results):
    each = [RowResults(row, results) for row in rows]
    heads = "data", "metric", "gkat", "its network", "its trees", "trees", "message passing"
    heads += (
        "transformer or chemprop",
        "label propagation",
        "best published",
        "against the best peer",
    )
    lines = [markdown(heads)]
    for one in each:
        models = ["default", "tuned"] if one.runs("tuned") else ["default"]
        lines += [markdown(one.scores(model), rule=False) for model in models]

    lines += ["", LEGEND]
    for model in ABLATIONS:
        ends = "", ", " + model.replace("-", " ")
        pairs = [what + end for what in ("validation", "test", "time") for end in ends]
        if found := list(filter(None, (one.ablation(model) for one in each))):
            lines += ["", markdown(("data", "runs", *pairs))]
            lines += [markdown(cells, rule=False) for cells in found]
    names = {row.name for row in rows}
    machines = {one["machine"] for one in results.values() if one["row"] in names}
    if machines:
        lines += ["", f"Measured on {'; '.join(sorted(machines))}."]
    return "\n".join(lines)


def _time(runs):
    seconds = statistics.mean(one["seconds"] for one in runs)
    return f"{seconds:.0f} s" + "†" * any(one["capped"] for one in runs)


def _short(count, due, frame):
    return frame.format(f"{count} of {due} runs") if count < due else ""


def _rounded(difference):
    """Equal counts of right answers must tie, whatever the order of their sum."""
    return round(difference, 9)
