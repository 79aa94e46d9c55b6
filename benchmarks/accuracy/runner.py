"""Runs the jobs that the results file lacks, a few at a time."""

import sys
import traceback
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

from benchmarks.accuracy import plan, results


class MissingProgram(Exception):
    """Reported without a traceback."""


def run_all(run, rows, groups, file, *, trials, runs=None, workers=1, again=False):
    """`run(job)` gives a job's result. Returns the jobs that failed."""
    running, finished, failed = {}, set(), []
    names = {row.name for row in rows}

    def counts(key):
        row, model, _ = key
        return not (again and row in names and plan.group_of(row, model) in groups)

    def next_job():
        # Read afresh each time: another process may have added to the file.
        known = {k: r for k, r in results.read(file).items() if k in finished or counts(k)}
        taken = {*known, *finished, *(job.key for job in (*running.values(), *failed))}
        wanted = (job for row in rows for job in plan.jobs(row, groups, known, trials, runs))
        return next((job for job in wanted if job.key not in taken), None)

    with ThreadPoolExecutor(workers) as pool:
        while True:
            while len(running) < workers and (job := next_job()):
                running[pool.submit(run, job)] = job
            if not running:
                return failed
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                job = running.pop(done)
                if error := done.exception():
                    failed.append(job)
                    trace = "\n" + "".join(traceback.format_exception(error))
                    _say(f"{job} failed: {error if isinstance(error, MissingProgram) else trace}")
                else:
                    results.add(file, done.result())
                    finished.add(job.key)
                    _say(f"{job}: {_progress(done.result())}")


def _progress(result):
    """No test score, so that nobody chooses on one."""
    epochs = f"best epoch {result['best_epoch']} of {result['epochs']}"
    cost = f"{result['seconds']:.1f} s" + ", at the time cap" * result["capped"]
    return f"validation {result['val']:.4f}, {epochs}, {cost}"


def _say(text):
    print(text, file=sys.stderr, flush=True)
