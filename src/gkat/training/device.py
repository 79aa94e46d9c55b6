"""Where the network runs, and the random state that it draws from there."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch

from gkat.errors import InputError

CPU = torch.device("cpu")
PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device, tried once; with no name, a CUDA device if there is one, or the CPU."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise InputError(f"{name!r} is not a device. Use cpu, cuda or cuda:N.") from None
    try:
        probe = torch.zeros(1, device=device)
        probe.item()
    # Each backend that a build of torch lacks fails in its own way.
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(
            f"The device {str(name)!r} is not available to torch {torch.__version__} here. Use cpu."
        ) from None
    return probe.device


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the generators of the CPU and of `device`, and put both back afterwards."""
    others = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(others, device_type=device.type):
        # torch.manual_seed would also reseed every other accelerator, for good.
        torch.default_generator.manual_seed(seed)
        for other in others:
            state = torch.Generator(other).manual_seed(seed).get_state()
            torch.get_device_module(other).set_rng_state(state, other)
        yield


def random_state(device: torch.device) -> dict[str, torch.Tensor]:
    """Of the CPU's generator, and of the device's."""
    states = {"cpu": torch.get_rng_state()}
    if device.type != "cpu":
        states[device.type] = torch.get_device_module(device).get_rng_state(device)
    return states


def set_random_state(states: Mapping[str, torch.Tensor], device: torch.device) -> None:
    torch.set_rng_state(states["cpu"].clone())
    if device.type != "cpu" and device.type in states:
        torch.get_device_module(device).set_rng_state(states[device.type].clone(), device)


def device_of(network: torch.nn.Module) -> torch.device:
    return next(network.parameters()).device
