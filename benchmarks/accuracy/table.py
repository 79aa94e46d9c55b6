"""The results as Markdown, with a verdict for each row."""

import statistics

from benchmarks.accuracy.jobs import ABLATIONS, TUNED
from benchmarks.accuracy.plan import best_candidate
from benchmarks.accuracy.rows import RUNS
from benchmarks.accuracy.settings import CAP_SECONDS, PEERS
from benchmarks.common import markdown, mean_and_spread

MISSING = "not run"
METRICS = {"accuracy": "accuracy, %", "auc": "AUC, %", "rmse": "RMSE"}
NAMES = {"sgformer": "SGFormer", "polynormer": "Polynormer", "chemprop": "chemprop"}
LEGEND = (
    "Test scores, as mean ± standard deviation over runs, and the mean CPU time of a run on one "
    f"thread. Ours includes its cheap baselines. † marks a run that reached {CAP_SECONDS // 60} "
    "minutes. A gap is to the better peer, on the runs that all three models have, and is positive "
    "where we are better. The standard deviation in a verdict is that peer's."
)


class RowResults:
    def __init__(self, row, results):
        self.row, self.results = row, results
        self.peers = [best_candidate(row, results), PEERS[row.name].rival.name]
        self.scale, self.digits = (1, 3) if row.metric == "rmse" else (100, 1)

    def runs(self, model):
        return {
            key[2]: one for key, one in self.results.items() if key[:2] == (self.row.name, model)
        }

    def due(self, model):
        return self.row.default_runs if model == "default" else RUNS

    def peers_of(self, model):
        """Tuned peers for the tuned model. None stands for a peer that is not chosen yet."""
        return [name and TUNED * (model == "tuned") + name for name in self.peers]

    def number(self, value, sign=""):
        return "" if value is None else f"{self.scale * value:{sign}.{self.digits}f}"

    def spread(self, runs, part="test"):
        return mean_and_spread([one[part] for one in runs], self.scale, self.digits)

    def cell(self, model):
        if not (runs := list(self.runs(model).values())):
            return MISSING
        name = model.removeprefix(TUNED)
        label = f"{NAMES.get(name, name.upper())} " * (name in self.peers)
        trials = f", {runs[0]['trials']} trials" if "trials" in runs[0] else ""
        notes = _time(runs) + trials + _short(len(runs), self.due(model), ", {}")
        return f"{label}{self.spread(runs)} ({notes})"

    def propagation(self):
        runs = [one["baselines"].get("label_propagation") for one in self.runs("default").values()]
        return self.spread(runs) if runs and all(runs) else ""

    def gap(self, model, peers):
        """To the best of these peers, with its standard deviation and the runs; None if none."""
        each = [self.runs(name) for name in (model, *peers)]
        if not (shared := set.intersection(*map(set, each))):
            return None
        ours, *theirs = ([self.row.sign * runs[run]["test"] for run in shared] for runs in each)
        best = max(theirs, key=statistics.mean)
        deviation = statistics.stdev(best) if len(best) > 1 else 0.0
        return _rounded(statistics.mean(ours) - statistics.mean(best)), deviation, len(shared)

    def against_peers(self, model):
        if (found := self.gap(model, self.peers_of(model))) is None:
            return MISSING
        gap, deviation, count = found
        verdict = "above" if gap > 0 else "within one std" if -gap <= deviation else "below"
        return f"{verdict} ({self.number(gap, '+')}{_short(count, RUNS, ', {}')})"

    def scores(self, model):
        cells = [self.cell(name) for name in (model, *self.peers_of(model))]
        figures = self.propagation(), self.number(self.row.published)
        name = self.row.name + ", tuned" * (model == "tuned")
        return name, METRICS[self.row.metric], *cells, *figures, self.against_peers(model)

    def ablation(self, model):
        both = self.runs("default"), self.runs(model)
        if not (shared := sorted(both[0].keys() & both[1].keys())):
            return None
        both = [[runs[run] for run in shared] for runs in both]
        scores = [self.spread(runs, part) for part in ("val", "test") for runs in both]
        return self.row.name, len(shared), *scores, *map(_time, both)


def tables(rows, results):
    each = [RowResults(row, results) for row in rows]
    heads = "data", "metric", "gkat", "message passing", "transformer or chemprop"
    heads += "label propagation", "best published", "against the best peer"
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
