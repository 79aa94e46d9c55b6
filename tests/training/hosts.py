"""Two hosts for torchrun: network namespaces that reach nothing but each other."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest

TIMEOUT = 10
"""GKAT_TIMEOUT on both."""
_ADDRESSES = "192.0.2.1", "192.0.2.2"


def ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


class Host:
    def __init__(self, rank):
        self.rank, self.name, self.launcher = rank, f"gkat-{os.getpid()}-{rank}", None

    def ip(self, command):
        ip("-n", self.name, *command.split())

    def start(self, folder, arguments, **variables):
        """The manual's command, in this folder."""
        self.ip("link set wire up")
        self.log = folder / f"host{self.rank}.log"
        master = _ADDRESSES[0] if self.rank else "127.0.0.1"  # as Debian resolves its own name
        command = f"--nnodes 2 --node-rank {self.rank} --master-addr {master} -m gkat"
        torchrun = sys.executable, "-m", "torch.distributed.run", *command.split()
        with self.log.open("w") as log:
            self.launcher = subprocess.Popen(
                ["ip", "netns", "exec", self.name, *torchrun, *arguments.split()],
                cwd=folder,
                env=os.environ | {"GKAT_TIMEOUT": str(TIMEOUT), "OMP_NUM_THREADS": "1"} | variables,
                stdout=log,
                stderr=subprocess.STDOUT,
            )

    def output(self):
        return self.log.read_text()

    def wait(self, seconds=300):
        try:
            return self.launcher.wait(seconds)
        except subprocess.TimeoutExpired:
            pytest.fail(f"Host {self.rank} still runs after {seconds} s:\n{self.output()}")

    def wait_until(self, condition):
        deadline = time.monotonic() + 300
        while not condition():
            assert self.launcher.poll() is None and time.monotonic() < deadline, self.output()
            time.sleep(0.02)

    def kill(self):
        """Its kernel lives on, and closes the connections."""
        while pids := ip("netns", "pids", self.name).split():
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
        if self.launcher is not None:
            self.launcher.wait()

    def lose_power(self):
        """The other host hears nothing more."""
        self.ip("link set wire down")
        self.kill()


@contextmanager
def two_hosts():
    first, second = hosts = Host(0), Host(1)
    if not shutil.which("ip"):
        pytest.skip("network namespaces need Linux and iproute2")
    with ExitStack() as stack:
        try:
            for host in hosts:
                ip("netns", "add", host.name)
                stack.callback(ip, "netns", "delete", host.name)
                stack.callback(host.kill)
            first.ip(f"link add wire type veth peer name wire netns {second.name}")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"network namespaces cannot be made here: {error.stderr.strip()}")
        for host, address in zip(hosts, _ADDRESSES, strict=True):
            host.ip(f"address add {address}/24 dev wire")
            host.ip("link set lo up")
        yield hosts
