"""report.html: one page with no script and no outside request, the same bytes each time."""

import csv
import functools
import io
import re
from typing import Any

import jinja2
from markupsafe import Markup

from gkat import __version__
from gkat.report import charts, score_words, scores, wording
from gkat.report.analysis import ClassErrors, ErrorAnalysis
from gkat.report.reach import reach
from gkat.report.temporal import diagrams
from gkat.report.temporal import wording as time_wording
from gkat.report.temporal.reach import decay, windows
from gkat.report.terminal import cut, printable
from gkat.report.worth import graph_worth, worth_sentences
from gkat.runs.folder import FORMAT
from gkat.runs.run import Run
from gkat.tasks.metrics import FOLDS
from gkat.words import assignments, counted

_MOST_TRIALS = 20
# Control characters, halves of a pair, and the marks that turn the text after them around.
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def draw_page(run: Run, analysis: ErrorAnalysis) -> bytes:
    metrics = run.metrics or {}
    name, own = (_in_time if run.encoder.schema.temporal else _of_graphs)(run, analysis)
    template = _environment().get_template(name)
    page = template.render(
        own,
        format=FORMAT,
        version=__version__,
        run=run,
        files=analysis.files,
        summary=analysis.summary,
        errors=analysis.errors,
        verdict=scores.verdict(metrics),
        tables={
            n: scores.score_table(metrics, p) for p, n in scores.TABLES.items() if metrics.get(p)
        },
        folds=(metrics.get(FOLDS) or {}).get("each"),
        held_out=metrics["test"] or metrics["val"],
        curves=analysis.curves,
        structures={name: _structures(own) for name, own in analysis.smiles.items()},
        importance=metrics["importance"],
        baselines=metrics["baselines"],
        row=scores.row_noun(metrics),
        own_non_links=any(
            metrics[part] and metrics[part].get("own_non_links") for part in scores.PARTS
        ),
        blend=scores.blend_sentence(metrics),
        members=metrics.get("members", [metrics]),
        validated=metrics["val"] is not None,
        worth=worth_sentences(run),
        hops=metrics.get("attention", {}).get("hops", {}),
        settings=[assignments({name: value}) for name, value in run.settings.items()],
        fixed=assignments(analysis.fixed),
        trials=run.trials and _trials(run.trials),
    )
    return page.encode()


def _of_graphs(run: Run, analysis: ErrorAnalysis) -> tuple[str, dict[str, Any]]:
    schema = run.encoder.schema
    return "report.html", {
        "graph_worth": graph_worth(run.metrics or {}),
        "id_name": "pair" if schema.target.table == "edge" else schema.id_name,
        "reach": reach(run),
        "told": wording,
    }


def _in_time(run: Run, analysis: ErrorAnalysis) -> tuple[str, dict[str, Any]]:
    return "in_time.html", {
        "graph_worth": graph_worth(run.metrics or {}, "history", "events"),
        "id_name": time_wording.row_noun(analysis.summary),
        "decay": decay(run),
        "windows": windows(run),
        "diagrams": diagrams,
        "told": time_wording,
    }


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gkat.report"),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "charts": charts,
        "wording": wording,
        "counted": counted,
        "words": score_words,
    }
    environment.filters |= {
        "seen": _seen,
        "commas": "{:,}".format,
        "number": wording.number,
        "percent": wording.percent,
    }
    environment.tests["classes"] = lambda errors: isinstance(errors, ClassErrors)
    return environment


def _seen(text: object, most: int = 1000) -> str:
    """A user's text: short, and with nothing invisible. The template escapes the markup."""
    return _UNSEEN.sub(lambda match: printable(match[0]), cut(text, most))


def _structures(smiles: list[str]) -> list[Markup]:
    from gkat.report.molecule_plot import inline_molecule

    return [Markup(inline_molecule(own)) for own in smiles]  # Its text is all drawn as paths.


def _trials(table: bytes) -> dict[str, Any]:
    """The best rows of trials.csv, with the run's own first."""
    rows = list(csv.DictReader(io.StringIO(table.decode())))
    rows.sort(key=lambda row: (row["state"] != "complete", float(row["val_error"] or "inf")))
    fixed = "trial", "state", "val_error", "epochs_run", "reason"
    settings = [name for name in rows[0] if name not in fixed]
    return {"total": len(rows), "settings": settings, "rows": rows[:_MOST_TRIALS]}
