"""A device that computes on the CPU, and objects to what CUDA or Apple's MPS would refuse.

To torch it is a backend of its own, so `to`, `is_cpu` and `numpy` behave as on a GPU. An operation
may not mix in a CPU tensor, as on CUDA, nor make a float64 one, as on MPS.

PYTEST_DONT_REWRITE
"""

import functools
import traceback
from types import SimpleNamespace

import pytest
import torch
from torch.nn import Parameter
from torch.utils import backend_registration
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map

NAME = "mock"
rules = SimpleNamespace(float64=False)
faults = []
"""A test fails unless it leaves this empty."""

_FACTORIES = "empty.memory_format empty_strided arange arange.start arange.start_step linspace eye"
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
_TAKE_A_NUMBER = {"fill_", "masked_fill", "masked_fill_", "index_fill", "index_fill_", *_INDEXING}
_COPIES = {"copy_", "_copy_from"}


def _object(fault):
    """It is not raised: a caller could catch that, and in a backward pass it would abort torch."""
    ours = [frame for frame in traceback.extract_stack() if "/src/gkat/" in frame.filename]
    faults.append(fault + "".join(f" < {own.filename}:{own.lineno}" for own in ours[:-3:-1]))


class OnDevice(torch.Tensor):
    @staticmethod
    def __new__(cls, held):
        if held.dtype in (torch.float64, torch.complex128) and not rules.float64:
            _object("this device has no float64")
        layout = {"layout": held.layout}
        if held.layout == torch.strided:
            layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        made = cls._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device=f"{NAME}:0", **layout
        )
        made.held = held
        return made

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, op, types, arguments=(), named=None):
        if op.namespace == "gkat":  # Our own ops are under test too, so they get these tensors.
            key = torch._C.DispatchKey.CompositeExplicitAutograd
            return op._op_dk(key, *arguments, **(named or {}))
        return _run(op, *arguments, **(named or {}))

    def __repr__(self):
        return f"OnDevice({self.held})"

    def __deepcopy__(self, memo):
        copy = OnDevice(self.held.clone()).requires_grad_(self.requires_grad)
        return Parameter(copy, copy.requires_grad) if isinstance(self, Parameter) else copy

    def tolist(self):
        return self.held.tolist()

    def numpy(self, *, force=False):
        if not force:
            _object("numpy cannot read a tensor on the device")
        return self.held.numpy(force=True).copy()

    def new_tensor(self, data, **options):
        return torch.tensor(data, **{"dtype": self.dtype, "device": self.device} | options)


def _check(op, arguments, named):
    name = op.overloadpacket.__name__
    if name in _COPIES:
        return
    if named.get("generator") is not None:
        _object(f"{op} got the CPU's generator")
    if name in _INDEXING:  # An index may lie on the CPU.
        if not isinstance(arguments[0], OnDevice):
            _object(f"{op} indexes a CPU tensor with one on the device")
        arguments = arguments[:1] + arguments[2:]
    numbers = torch.Tag.pointwise in op.tags or name in _TAKE_A_NUMBER
    for place, x in enumerate(tree_leaves((arguments, named))):
        if isinstance(x, torch.Tensor) and not isinstance(x, OnDevice):
            written = place == 0 and op._schema.is_mutable
            if x.ndim or written or not numbers:
                _object(f"{op} got a CPU tensor of shape {list(x.shape)}")


def _run(op, *arguments, **named):
    _check(op, arguments, named)
    given = {}

    def lowered(x):
        if isinstance(x, torch.Tensor):
            given[id(held := getattr(x, "held", x))] = x
            return held
        return torch.device("cpu") if isinstance(x, torch.device) else x

    def raised(x):
        if not isinstance(x, torch.Tensor):
            return x
        if op._schema.is_mutable and id(x) in given:
            return given[id(x)]
        return x if str(named.get("device")) == "cpu" else OnDevice(x)

    plain, options = tree_map(lowered, (arguments, named))
    out = tree_map(raised, op(*plain, **options))
    if torch.Tag.inplace_view in op.tags:
        return return_and_correct_aliasing(op, arguments, named, out)
    return out


@functools.cache
def _register():
    """It stays torch's accelerator for the rest of the process."""
    module = backend_registration._DummyBackendModule()
    module.get_amp_supported_dtype = lambda: [torch.float16, torch.bfloat16]
    module.get_rng_state = lambda device: torch.get_rng_state()  # It draws from the CPU's.
    module.set_rng_state = lambda state, device: torch.set_rng_state(state)
    backend_registration._setup_privateuseone_for_python_backend(NAME, module)
    library = torch.library.Library("aten", "IMPL")
    for name in _FACTORIES.split():
        packet, _, overload = name.partition(".")
        op = getattr(getattr(torch.ops.aten, packet), overload or "default")
        library.impl(op, functools.partial(_run, op), "PrivateUse1")
    library.impl(
        "_copy_from",
        lambda x, to, _=False: _run(torch.ops.aten.copy_.default, to, x),
        "PrivateUse1",
    )
    return library


@pytest.fixture
def mock(monkeypatch):
    _register()
    generator = torch.Generator
    monkeypatch.setattr(torch, "Generator", lambda device=None: generator())
    with torch.autograd.set_multithreading_enabled(False):
        faults.clear()
        yield torch.device(NAME, 0)
    assert not faults, "\n".join(dict.fromkeys(faults))
