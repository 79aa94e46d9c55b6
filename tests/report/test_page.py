import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix

import gkat
from gkat.data import TEST, Encoder, demo
from gkat.io.writing import csv_bytes
from gkat.models import MODELS
from gkat.models.ensemble import Ensemble
from gkat.report import analysis, page
from gkat.report.reach import reach
from gkat.runs import folder

IMAGE = "</svg><img src=x onerror=alert(1)>"
STATUS, AMOUNT, ID = "</title><script>alert(1)</script>", "{{7*7}}", "<b>id"
CLASSES = {"clean": "=1+1", "suspect": IMAGE}
LONG = '" onmouseover="alert(1)' + "שם" * 200
TINY = {"layers": 1, "attention": 1, "channels": 8, "passes": 1, "label_inputs": False}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    home = tmp_path_factory.mktemp("tables")
    accounts, transfers = demo.generate(10, seed=0, prefix="<script>")
    accounts = accounts.with_columns(pl.col("status").replace(CLASSES), **{LONG: pl.lit(1)})
    accounts.rename({"status": STATUS, "balance": AMOUNT, "account": ID}).write_csv(home / "n.csv")
    transfers.write_csv(home / "e.csv")
    return gkat.read(nodes=home / "n.csv", edges=home / "e.csv", target=[STATUS, AMOUNT], id=ID)


def fit(data):
    # These leave one candidate to try.
    settings = TINY | {"structure": 1, "weight_decay": 0, "dropout": 0}
    return gkat.fit(data, epochs=3, settings=settings, progress=False)


@pytest.fixture(scope="module")
def model(data):
    return fit(data)


@pytest.fixture(scope="module")
def run(model):
    return model._run


@pytest.fixture(scope="module")
def text(model):
    return page.draw_page(model._run, model._analysis).decode()


@pytest.fixture(scope="module")
def tested(data, run):
    """The test rows of predictions.csv, beside their labels."""
    table = pl.read_csv(run.predictions).hstack(data.targets.cast({AMOUNT: pl.Float64}))
    table = table.with_columns(pl.col(f"{STATUS}_pred").str.strip_prefix("'"))
    return table.filter(Encoder.fit(data, 0)[1] == TEST)


def tables(text, style):
    """The cells of each table of that class, row by row."""

    def cells(row):
        found = re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", row)
        return [html.unescape(re.sub("<.*?>", "", cell)) for cell in found]

    found = re.findall(rf'<table class="[^"]*{style}[^"]*">(.*?)</table>', text, re.DOTALL)
    return [[cells(row) for row in table.split("<tr>")[1:]] for table in found]


def test_the_scores_are_those_of_metrics_json(run, text):
    for part, table in zip(("test", "val"), tables(text, "scores"), strict=True):
        assert table[0] == [
            "",
            "model",
            "network",
            "trees",
            "constant",
            "features",
            "label propagation",
        ]
        others = *run.metrics["blend"].values(), *run.metrics["baselines"].values()
        columns = [own[part] for own in (run.metrics, *others)]
        assert [f"{STATUS} AUC", *(f"{c['targets'][STATUS]['auc']:.4f}" for c in columns)] in table
    assert f"kept epoch {np.argmin(run.metrics['history']['error']) + 1}<" in text


def test_the_errors_of_classes_follow_from_the_predictions(text, tested):
    rows = tested.drop_nulls(STATUS)
    truth, chosen = rows[STATUS], rows[f"{STATUS}_pred"]
    matrix = tables(text, "confusion")[0][2:]
    names = [row[0].split(" ", 1)[1] for row in matrix]
    names = sorted(CLASSES.values(), key=lambda name: [n[:4] for n in names].index(name[:4]))
    expected = confusion_matrix(truth, chosen, labels=names)
    assert [[int(cell) for cell in row[1:3]] for row in matrix] == expected.tolist()

    wrong = [row for row in rows.rows(named=True) if row[STATUS] != row[f"{STATUS}_pred"]]
    wrong.sort(key=lambda row: row[f"{STATUS}_prob_{row[STATUS]}"])
    assert wrong
    assert [row[:2] for row in tables(text, "worst")[0][1:]] == [
        [row[ID], row[STATUS]] for row in wrong[:10]
    ]

    name = html.unescape(re.search("<q><bdi>(.*?)</bdi>", text)[1])
    observed, claimed = calibration_curve(truth == name, rows[f"{STATUS}_prob_{name}"], n_bins=10)
    tips = re.findall(r"<title>(\d+) rows?: predicted ([\d.]+)%, observed ([\d.]+)%", text)
    sizes, *shown = np.array(tips, float).T
    assert np.allclose(shown, [100 * claimed, 100 * observed], atol=0.051)
    assert f"off by {100 * np.average(abs(observed - claimed), weights=sizes):.1f} " in text


def test_the_errors_of_numbers_follow_from_the_predictions(text, tested):
    truth, predicted = tested[AMOUNT].to_numpy(), tested[f"{AMOUNT}_pred"].to_numpy()
    worst = np.argsort(-abs(truth - predicted))[:10]
    ids, *numbers = zip(*tables(text, "worst")[1][1:], strict=True)
    assert list(ids) == tested[ID].gather(worst).to_list()
    shown = [[float(cell.replace(",", "")) for cell in column] for column in numbers]
    assert np.allclose(shown, np.stack([truth, predicted, truth - predicted])[:, worst], rtol=1e-3)
    cloud = re.search('<g class="cloud">(.*?)</g>', text)[1]
    x, y = np.array(re.findall(r'cx="(.*?)" cy="(.*?)"', cloud), float).T
    assert np.corrcoef(y, predicted - truth)[0, 1] > 0.999  # An SVG's y runs downwards.
    assert np.corrcoef(x, predicted)[0, 1] > 0.999


def test_the_reach_is_the_kernels(run, text):
    weights = (
        run.model.members[0].kernels()["blocks.0.conv.kernel"].step_weights()[0].T.detach().numpy()
    )
    shown = np.array([row[1:] for row in tables(text, "matrix")[-1][2:]], float)
    assert np.allclose(shown[:, :4], 100 * weights, atol=0.51)
    assert np.allclose(shown[:, 4], weights @ np.arange(4), atol=0.0051)


@pytest.mark.parametrize(
    ("changes", "said", "titles"),
    [
        ({"attention": 0}, "no attention", []),
        ({"kernel": "random-walk"}, "is fixed", []),
        ({"kernel": "grid", "kernel_options": {"shape": [10, 12]}}, "each offset", []),
        (
            {"model": "paper"},
            "number of steps",
            ["Layer 1, walks from the query", "Layer 1, walks from the key"],
        ),
        ({"model": "graphormer", "kernel": "shortest-path"}, "each distance", ["All layers"]),
    ],
)
def test_each_kind_of_kernel_has_its_reach_told(model, run, changes, said, titles):
    family = MODELS[changes.get("model", "gkat")]
    config = family.config_type(**{"kernel": "learned-walk", "layers": 1} | changes)
    other = replace(run, config=config, model=Ensemble([family(config, run.encoder)]))
    state = torch.get_rng_state()
    assert [table.title for table in reach(other)[1]] == titles
    assert said in page.draw_page(other, model._analysis).decode()
    assert torch.equal(state, torch.get_rng_state())


def test_without_held_out_rows_the_page_says_so(data):
    status = pl.Series(STATUS, ["a", "b", *[None] * 118])
    model = fit(replace(data, targets=status.to_frame()))
    text = page.draw_page(model._run, model._analysis).decode()
    for said in ("has not been tested", "rows that the model learned from", "Training error"):
        assert said in text


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_renders_it_and_users_text_stays_text(text, tmp_path):
    probe = """<pre></pre><script>onload = () => {
        const page = frames[0].document, all = (what) => [...page.querySelectorAll(what)];
        all("details").forEach((part) => part.open = true);
        document.querySelector("pre").textContent = JSON.stringify({
            text: page.body.innerText, width: page.documentElement.scrollWidth,
            charts: all("svg").map((svg) => svg.getBoundingClientRect().width),
            active: all("script, img, [onerror], [onmouseover], [src], link").length,
            links: all("[href]").map((a) => !!page.querySelector(a.getAttribute("href"))),
        })}</script>"""
    frame = f'<meta charset="utf-8"><iframe width="360" srcdoc="{html.escape(text)}"></iframe>'
    (tmp_path / "frame.html").write_text(frame + probe, "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    places = f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "frame.html").as_uri()
    command = ["chromium", *flags.split(), *places]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    seen = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", done.stdout, re.DOTALL)[1]))
    for name in (STATUS, AMOUNT, ID, "<script>000", LONG[:30], *CLASSES.values()):
        assert name in seen["text"]
    assert (seen["active"], all(seen["links"])) == (0, True)
    assert len(seen["charts"]) == 6
    assert 250 < min(seen["charts"]) < seen["width"] <= 360
    assert "default-src 'none'" in text


def contents(home):
    return {path.name: path.read_bytes() for path in home.iterdir()}


def test_a_loaded_run_keeps_its_report_and_needs_none(model, run, data, text, tmp_path):
    model.save(tmp_path / "run")
    assert (tmp_path / "run/report.html").read_bytes() == text.encode()
    gkat.load(tmp_path / "run").save(tmp_path / "copy")
    assert contents(tmp_path / "copy") == contents(tmp_path / "run")

    (tmp_path / "run/report.html").write_text("edited")
    loaded = gkat.load(tmp_path / "run")
    assert csv_bytes(loaded.predict(data)) == run.predictions
    loaded.save(tmp_path / "copy", True)
    assert "report.html" not in contents(tmp_path / "copy")


@pytest.mark.parametrize("beside", ["nothing", "a run without a report", "a run with one"])
def test_a_report_of_the_users_stays(model, run, text, tmp_path, beside):
    if beside != "nothing":
        (model if beside == "a run with one" else gkat.Model(run)).save(tmp_path)
    mine = text.encode() + b"<p>My remarks"
    (tmp_path / "report.html").write_bytes(mine)
    for overwrite in (beside != "nothing", True):
        with pytest.warns(UserWarning, match=r"so it stays\. The report is gkat-report\.html"):
            model.save(tmp_path, overwrite)
    assert gkat.load(tmp_path)._run.report == text.encode()
    folder.save_run(run, tmp_path, True)
    assert [name for name in contents(tmp_path) if "report" in name] == ["report.html"]
    assert (tmp_path / "report.html").read_bytes() == mine


@pytest.mark.parametrize(("module", "name"), [(page, "reach"), (analysis, "summarise_fitted")])
def test_a_fault_in_the_report_loses_no_model(data, model, tmp_path, monkeypatch, module, name):
    monkeypatch.setattr(module, name, lambda *args: 1 / 0)
    with pytest.warns(UserWarning, match="could not be drawn: ZeroDivisionError"):
        (model if module is page else fit(data)).save(tmp_path)
    assert gkat.load(tmp_path).metrics == model.metrics
