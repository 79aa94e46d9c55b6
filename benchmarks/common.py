"""What the benchmarks share. Memory figures need Linux."""

import platform
from pathlib import Path

import torch


def random_edges(nodes, degree, seed=0):
    """Uniformly random undirected edges, listed both ways, of this mean degree."""
    generator = torch.Generator().manual_seed(seed)
    pairs = torch.randint(nodes, (2, nodes * degree // 2), generator=generator)
    return torch.cat([pairs, pairs.flip(0)], 1)


def _line(path, key):
    lines = Path(path).read_text().splitlines()
    return next((line.split(":")[1].strip() for line in lines if line.startswith(key)), None)


def resident_megabytes():
    """The memory in use now. The peak starts again from here."""
    Path("/proc/self/clear_refs").write_text("5")
    return int(_line("/proc/self/status", "VmRSS").split()[0]) * 1024 / 1e6


def peak_megabytes():
    return int(_line("/proc/self/status", "VmHWM").split()[0]) * 1024 / 1e6


def machine():
    processor = _line("/proc/cpuinfo", "model name") or platform.machine()
    vectors = torch.backends.cpu.get_cpu_capability()
    return f"{processor} ({vectors}), {torch.get_num_threads()} threads, torch {torch.__version__}"


def markdown(cells, rule=True):
    line = "| " + " | ".join(map(str, cells)) + " |"
    return line + "\n" + "|---" * len(cells) + "|" if rule else line
