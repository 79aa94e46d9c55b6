"""torchrun on two hosts, of which one is lost. It takes minutes, and `make hosts` runs it."""

import os
import re
import time

import pytest

from gkat.data import demo
from tests.training.hosts import TIMEOUT, Host, two_hosts

pytestmark = pytest.mark.skipif(not os.environ.get("GKAT_SLOW"), reason="needs GKAT_SLOW=1")
TRAIN = (
    "train --nodes nodes.csv --edges edges.csv --target status --out run --resume --epochs 12 "
    "--set passes=3 --set rounds=10 --set forest=5"
)
RESULTS = "model.safetensors", "predictions.csv"


def with_data(folder):
    folder.mkdir()
    for table, name in zip(demo.generate(6, seed=0), ("nodes.csv", "edges.csv"), strict=True):
        table.write_csv(folder / name)
    return folder


def own_folders(root):
    return with_data(root / "first"), with_data(root / "second")


def shared_folder(root):
    return [with_data(root / "shared")] * 2


def start(hosts, folders, **variables):
    for host, folder in zip(hosts, folders, strict=True):
        host.start(folder, TRAIN, **variables)


def finish(folders):
    """The run's files, and what the first host has said."""
    with two_hosts() as hosts:
        start(hosts, folders)
        assert [host.wait() for host in hosts] == [0, 0], [host.output() for host in hosts]
    return [(folders[0] / "run" / name).read_bytes() for name in RESULTS], hosts[0].output()


def assert_gives_up(survivor):
    """Its torchrun ends too, and adds a report of its own."""
    lost = time.monotonic()
    assert survivor.wait(TIMEOUT + 60) != 0
    print(f"Host {survivor.rank} ended {time.monotonic() - lost:.1f} s after the loss.")
    own, error, _ = survivor.output().partition(f"Error: Process {survivor.rank} lost contact")
    assert error and "Traceback" not in own, survivor.output()
    assert re.search(r"exitcode\s*: 2 ", survivor.output()), survivor.output()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folders = own_folders(tmp_path_factory.mktemp("unbroken"))
    results, said = finish(folders)
    assert "2 processes share the graph" in said
    assert not (folders[1] / "run").exists()
    return results


@pytest.mark.parametrize(
    ("place", "lost", "how"),
    [
        (own_folders, 1, Host.lose_power),
        (own_folders, 0, Host.kill),
        (shared_folder, 0, Host.lose_power),
        (shared_folder, 1, Host.kill),
    ],
)
def test_a_run_that_loses_a_host_resumes_to_the_same_end(unbroken, place, lost, how, tmp_path):
    folders = place(tmp_path)
    with two_hosts() as hosts:
        start(hosts, folders)
        hosts[0].wait_until((folders[0] / "run" / "checkpoint.safetensors").exists)
        how(hosts[lost])
        assert_gives_up(hosts[1 - lost])
    assert ("best model so far" in hosts[0].output()) == (lost == 1)
    results, said = finish(folders)
    assert re.search(r"Resume +after \d+ epoch", said)
    assert results == unbroken


def test_a_slow_host_is_waited_for_until_it_is_lost(tmp_path):
    folders = own_folders(tmp_path)
    (endless := folders[1] / "edges.csv").unlink()
    os.mkfifo(endless)
    with two_hosts() as hosts:
        start(hosts, folders)
        hosts[0].wait_until(lambda: "nodes" in hosts[0].output())
        time.sleep(2 * TIMEOUT)
        assert [host.launcher.poll() for host in hosts] == [None, None], hosts[1].output()
        hosts[1].lose_power()
        assert_gives_up(hosts[0])


def test_hosts_that_cannot_reach_each_others_processes_say_what_to_set(tmp_path):
    with two_hosts() as hosts:
        start(hosts, own_folders(tmp_path), GLOO_SOCKET_IFNAME="lo")
        for host in hosts:
            assert host.wait(5 * TIMEOUT + 120) != 0
            assert "cannot meet" in host.output() and "set GLOO_SOCKET_IFNAME" in host.output()
