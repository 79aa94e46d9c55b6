"""What the commands need of a saved model, beyond what Python's callers do."""

from pathlib import Path

from gkat.api.model import Files, Model, open_run
from gkat.atomic import check_output
from gkat.explain.explanation import Explanation, Question
from gkat.report.progress import Terminal
from gkat.report.shading import Shading
from gkat.runs.folder import CHECKPOINT, FILES
from gkat.runs.journal import JOURNAL
from gkat.training.callbacks import Callbacks
from gkat.training.distributed import require_alone


def load_for_command(
    folder: Path,
    data: Files,
    out: Path | None,
    *,
    overwrite: bool,
    device: str | None,
    memory: str | None = None,
    callbacks: Callbacks | None = None,
) -> Model:
    """`load` for a command that may write the file `out`. A bad one is refused first."""
    require_alone()
    own = [folder.expanduser() / name for name in (*FILES, JOURNAL, CHECKPOINT)]
    if out is not None:
        check_output(out, overwrite, keep=[*data.paths, *own])
    return Model(open_run(folder, device, memory), callbacks=callbacks or Terminal())


def explanation(
    model: Model,
    data: Files,
    name: object,
    known_labels: str,
    top: int | None,
    out: Path,
    weights: bool,
) -> Explanation:
    """What `gkat explain` finds and draws: the effects first, or only the `weights`."""
    target = next(iter(data.flags.get("target", ())), None)
    given = data if data.flags.keys() - {"target"} else None
    if given and len(model._run.encoder.targets) == 1:  # The reader checks it, in any of its forms.
        target = None
    question = Question(name, effects=not weights, weights=True, target=target)
    shading = Shading.of_weights if weights else Shading.of_effects
    return model._drawn(given, question, known_labels, top, out, shading)
