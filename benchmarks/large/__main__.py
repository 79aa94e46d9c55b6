"""The command line, and a function for each table."""

import argparse
import os
import random
import shutil
import time
from pathlib import Path

import benchmarks.large
from benchmarks.common import in_new_process, machine, markdown
from benchmarks.large import graphs
from benchmarks.large.commands import NETWORK, gkat, start, train
from gkat.loaders.neighbor import MOST_STEPS


def _accuracy(scores):
    return f"{100 * scores['test']['accuracy']:.1f}"


def _batches(recipe):
    return f"{recipe['batch_nodes']:,} × {recipe['fanout']}" if recipe["batch_nodes"] else "whole"


def _planted(options, nodes):
    # A child's peak memory starts from its parent's, so this process has to stay small.
    return in_new_process(graphs.planted, options.out, nodes)


def scale(options):
    heads = "nodes", "batches", "set-up, s", "trained, nodes/s", "predicted, nodes/s", "in all, s"
    yield *heads, "peak, GB", "accuracy", "features alone", "label propagation"
    for nodes, memory in zip(options.nodes, options.memory, strict=True):
        flags = _planted(options, nodes), "--memory", memory, "--epochs", options.epochs
        done, metrics, recipe = train(options.out / "scale", *flags)
        begun, kept, predicted = map(done.when, ("Train", "Kept", "Score"))
        trained = metrics["epochs"] * MOST_STEPS * recipe["batch_nodes"] / (kept - begun)
        figures = nodes, begun, trained, nodes / (predicted - kept), done.seconds
        size, *figures = (f"{figure:,.0f}" for figure in figures)
        scores = metrics, *map(metrics["baselines"].get, ("features", "label_propagation"))
        peak = f"{done.gigabytes:.1f} of {memory}"
        yield size, _batches(recipe), *figures, peak, *map(_accuracy, scores)


def dblp(options):
    yield "batches", "epochs", "seconds", "peak, GB", "accuracy", "label propagation"
    flags = graphs.dblp(options.out, options.data)
    done, metrics, recipe = train(options.out / "dblp", *flags, "--memory", "2GB")
    cost = metrics["epochs"], f"{done.seconds:.0f}", f"{done.gigabytes:.2f}"
    yield (
        _batches(recipe),
        *cost,
        *map(_accuracy, (metrics, metrics["baselines"]["label_propagation"])),
    )


def accuracy(options):
    yield "data", "seed", "whole graph", "mini-batches", "batches"
    sets = {
        "Facebook pages": graphs.facebook(options.data),
        "Amazon Photo": [options.data / "nodes" / "amazon_photo.npz"],
    }
    for seed in range(options.seeds):
        for name, flags in sets.items():
            run, flags = options.out / "accuracy", [*flags, "--seed", seed]
            whole = train(run, *flags)[1]
            _, parts, recipe = train(run, *flags, "--set", "batch_nodes=256", "--set", "fanout=8")
            yield name, seed, _accuracy(whole), _accuracy(parts), _batches(recipe)


def processes(options):
    """Throughput is from the time between the first epoch's end and the last's."""
    yield "data", "one process, rows/s", "two, rows/s", "ratio"
    sampled = "--set", "batch_nodes=128", "--set", "fanout=8"
    sets = {
        "1,000,000 nodes": (_planted(options, 1_000_000), *sampled, "--epochs", 4),
        "NCI1": (options.data / "graphs" / "NCI1.zip", "--epochs", 12),
    }
    for name, flags in sets.items():
        rates = []
        for count in (1, 2):
            done, metrics, recipe = train(options.out / "team", *flags, processes=count, threads=1)
            split = next(line for _, line in done.lines if line.startswith("Split"))
            rows = count * MOST_STEPS * recipe["batch_nodes"] or int(
                split.split()[1].replace(",", "")
            )
            seconds = done.when("Kept") - done.when("        epoch 1/")
            rates.append(rows * (metrics["epochs"] - 1) / seconds)
        yield name, *(f"{rate:,.0f}" for rate in rates), f"{rates[1] / rates[0]:.2f}"


def kills(options):
    """Most kills fall in training, and every fifth at any moment from the start."""
    yield "kills", "resumed from a checkpoint", "the same weights"
    flags = _planted(options, 10_000), "--set", "batch_nodes=512", "--set", "fanout=3"
    flags, rng = (*flags, "--epochs", 60, "--set", "patience=60"), random.Random(0)
    unbroken, run = options.out / "unbroken", options.out / "killed"
    done = train(unbroken, *flags)[0]
    shutil.rmtree(run, ignore_errors=True)
    again, killed, resumed = ("train", *NETWORK, *flags, "--out", run, "--resume"), 0, 0
    for number in range(20):
        with start(again) as process:
            if number % 5:
                for line in process.stdout:
                    resumed += line.startswith("Resume")
                    if line.startswith("Train"):
                        break
            # Together the spans stay short of the whole training, so every kill finds a process.
            training = done.when("Kept") - done.when("Train")
            span = training / 17 if number % 5 else done.when("Train")
            time.sleep(rng.uniform(0, span))
            process.kill()
            killed += process.wait() < 0
    gkat(*again)
    same = len({(folder / "model.safetensors").read_bytes() for folder in (run, unbroken)}) == 1
    yield killed, resumed, "yes" if same else "**no**"


PARTS = {part.__name__: part for part in (scale, dblp, accuracy, processes, kills)}


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.large",
        description=benchmarks.large.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, folder = parser.add_argument, os.environ.get("GKAT_DATA")
    add("parts", nargs="+", choices=PARTS)
    add("--data", type=Path, default=folder, help="the folder of data sets; GKAT_DATA by default")
    add("--nodes", type=int, nargs="+", default=[1_000_000, 10_000_000])
    add("--memory", nargs="+", default=["3GB", "12GB"], help="one for each of --nodes")
    add("--epochs", type=int, default=3, help="on the generated graphs; %(default)s by default")
    add("--seeds", type=int, default=1)
    add("--out", type=Path, default=Path("results/large"), help="%(default)s by default")
    options = parser.parse_args()
    if options.data is None and {"dblp", "accuracy", "processes"} & set(options.parts):
        parser.error("--data must name the folder of data sets")
    options.out.mkdir(parents=True, exist_ok=True)
    print(machine())
    for part in options.parts:
        print()
        for number, cells in enumerate(PARTS[part](options)):
            print(markdown(list(map(str, cells)), rule=number == 0), flush=True)


if __name__ == "__main__":
    main()
