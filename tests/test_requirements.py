"""What pip would resolve on other platforms, and beside other releases of torch."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def admits(name, version, platform="linux", extra=None):
    lines = PROJECT["optional-dependencies"][extra] if extra else PROJECT["dependencies"]
    machine = {"sys_platform": platform, "platform_machine": "x86_64"}
    rules = [
        rule
        for rule in map(Requirement, lines)
        if rule.name == name and (rule.marker is None or rule.marker.evaluate(machine))
    ]
    assert rules
    return all(version in rule.specifier for rule in rules)


def test_windows_gets_a_numpy_whose_integers_have_64_bits():
    assert [admits("numpy", own, "win32") for own in ("1.26.4", "2.0.0")] == [False, True]
    assert admits("numpy", "1.26.4")


@pytest.mark.parametrize(
    ("torch", "pinned"), [("2.8.0", "3.4.0"), ("2.9.0", "3.5.0"), ("2.11.0", "3.6.0")]
)
def test_the_cuda_extra_admits_the_triton_that_torch_pins(torch, pinned):
    assert admits("torch", torch)
    assert admits("triton", pinned, extra="cuda")
    assert not admits("torch", "2.7.1")  # Its Triton is older than any that we have tried.
