"""An imitated GPU. It computes on the CPU, refuses what CUDA refuses, and counts what would keep a real one waiting.

A tensor on it is a wrapper around one on the CPU. So it has the CPU's rounding, and says nothing of speed or of NCCL.
Importing this registers the device with torch for good, so only the tests in ``tests/device`` do, in their own process.
"""

import traceback
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("gpu")
torch.__future__.set_overwrite_module_params_on_conversion(True)  # A wrapper cannot become a parameter's ``data``.

GPU = torch.device("gpu", 0)
aten = torch.ops.aten

INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
TAKE_CPU_SCALARS = {aten.masked_fill, aten.masked_fill_, aten.fill_, aten.where}
PRODUCTS = {aten.mm, aten.bmm, aten.mv, aten.addmm}
LAUNCH_NOTHING = {aten.detach, aten._unsafe_view, aten.empty, aten.new_empty, aten.empty_like, aten.empty_strided}
GIVE_PYTHON_A_VALUE = {aten._local_scalar_dense, aten.item, aten.is_nonzero, aten.equal, aten.allclose}
SIZED_BY_VALUES = {
    aten.nonzero,
    aten.masked_select,
    aten.bincount,
    aten._unique2,
    aten.unique_dim,
    aten.unique_consecutive,
}
FUSED = {
    torch.gru: 1,
    torch.lstm: 1,
    torch.gru_cell: 3,  # Two products, and one kernel for the gates.
    torch.lstm_cell: 3,
    torch.nn.functional.scaled_dot_product_attention: 1,
}
"""The launches of what CUDA has kernels of its own for, and torch would take apart on an unknown device."""
BACKWARD = {torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad}


@dataclass
class Traffic:
    """What a block asked of the device. A copy either way is a launch too. ``places`` has the lines that asked."""

    launches: int = 0
    uploads: int = 0
    read_backs: int = 0
    places: Counter = field(default_factory=Counter, repr=False, compare=False)

    def __sub__(self, other):
        return Traffic(
            self.launches - other.launches,
            self.uploads - other.uploads,
            self.read_backs - other.read_backs,
            self.places - other.places,
        )

    def __str__(self):
        lines = (f"{count} {kind} at {place}" for (kind, place), count in sorted(self.places.items()))
        return "\n".join([repr(self), *lines])


class SecondDevice:
    """The device's rules and counts. Without ``has_float64``, it is like Apple's ``mps``."""

    device = GPU
    current = None

    def __init__(self, has_float64=True):
        self.has_float64 = has_float64
        self._traffic = None
        self._faults_of_backward = []

    @contextmanager
    def plugged_in(self):
        """Within this block, tensors can be put on ``device``."""
        SecondDevice.current = self
        with torch.autograd.set_multithreading_enabled(False), _Functions(), _Operations():
            yield self
        self.raise_faults_of_backward()

    @contextmanager
    def counting(self):
        """Yields the :class:`Traffic` of a block."""
        outer, self._traffic = self._traffic, Traffic()
        try:
            yield self._traffic
        finally:
            self._traffic = outer

    def count(self, kind, times=1):
        if self._traffic is not None:
            setattr(self._traffic, kind, getattr(self._traffic, kind) + times)
            self._traffic.places[kind, _line_of_the_package()] += times

    def refuse(self, error):
        """Raise ``error``. Within a backward pass that would abort Python, so it waits until the pass is over."""
        if torch._C._current_graph_task_id() < 0:
            raise error
        self._faults_of_backward.append(error)

    def raise_faults_of_backward(self):
        faults, self._faults_of_backward = self._faults_of_backward, []
        if faults:
            raise faults[0]


def _line_of_the_package():
    for frame, line in traceback.walk_stack(None):
        if (module := frame.f_globals.get("__name__", "")).startswith("pragmatics."):
            return f"{module}:{line}"
    return "a line outside the package"


class OnDevice(torch.Tensor):
    """A tensor on the device, whose numbers are those of ``host``."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, host):
        if host.dtype == torch.float64:
            _require_float64()
        wrapper = torch.Tensor._make_wrapper_subclass(
            cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=GPU
        )
        wrapper.host = host
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})

    def __repr__(self):
        return f"OnDevice({self.host})"

    def untyped_storage(self):
        return self.host.untyped_storage()

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("can't convert a gpu tensor to numpy. Use Tensor.cpu() first.")
        return self.detach().cpu().numpy()


def _require_float64():
    if not SecondDevice.current.has_float64:
        SecondDevice.current.refuse(TypeError("Cannot convert a tensor to float64, which this device does not have."))


def _is_there(value):
    return isinstance(value, OnDevice)


def _is_the_device(name):
    return name is not None and torch.device(name).type == GPU.type


def _tensors_in(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, torch.Tensor)]


def _run(operation, args, kwargs):
    """One of torch's operations, on the numbers behind the wrappers."""
    tensors, asked = _tensors_in(args, kwargs), kwargs.get("device")
    reads_there = any(map(_is_there, tensors))
    writes_there = reads_there if asked is None else _is_the_device(asked)
    if not reads_there and not writes_there:
        return operation(*args, **kwargs)
    if fault := _fault(operation, args, kwargs, tensors):
        SecondDevice.current.refuse(RuntimeError(f"{operation}: {fault}"))
    if reads_there and kwargs.get("dtype") == torch.float64:
        _require_float64()
    _count(operation, args, kwargs, writes_there)

    host_args, host_kwargs = tree_map_only(OnDevice, lambda each: each.host, (args, kwargs))
    if _is_the_device(asked):
        host_kwargs["device"] = torch.device("cpu")
    result = operation(*host_args, **host_kwargs)
    if torch.Tag.inplace_view in operation.tags:
        return return_and_correct_aliasing(operation, args, kwargs, OnDevice(result))
    if operation._schema.is_mutable:
        given = {id(each.host if _is_there(each) else each): each for each in tensors}
        return tree_map_only(
            torch.Tensor, lambda each: given[id(each)] if id(each) in given else OnDevice(each), result
        )
    return tree_map_only(torch.Tensor, OnDevice, result) if writes_there else result


def _fault(operation, args, kwargs, tensors):
    """Why CUDA would refuse this operation, if it would."""
    kind, on_the_cpu = operation.overloadpacket, [each for each in tensors if not _is_there(each)]
    if kwargs.get("generator") is not None:
        return "the generator is on the CPU"
    if kind in PRODUCTS and not args[0].is_floating_point():
        return "there is no product of integer matrices"
    if not on_the_cpu or kind in (aten._to_copy, aten.copy_, aten._has_compatible_shallow_copy_type):
        return None
    if kind in INDEXING:
        if not _is_there(args[0]):
            return "indices should be either on cpu or on the same device as the indexed tensor (cpu)"
        if kind is not aten.index and not _is_there(args[2]) and args[2].dim() > 0:
            return "the values to put are on the CPU"
        return None
    if all(each.dim() == 0 for each in on_the_cpu) and _takes_cpu_scalars(operation, args):
        return None
    return "expected all tensors to be on the same device, but found gpu:0 and cpu"


def _takes_cpu_scalars(operation, args):
    kind = operation.overloadpacket
    if kind in (aten.addcmul, aten.addcmul_):
        return _is_there(args[0]) and _is_there(args[1])
    if operation._schema.is_mutable and isinstance(args[0], torch.Tensor) and not _is_there(args[0]):
        return False
    return torch.Tag.pointwise in operation.tags or kind in TAKE_CPU_SCALARS or kind.__name__.startswith("_foreach")


def _count(operation, args, kwargs, writes_there):
    count, kind = SecondDevice.current.count, operation.overloadpacket
    if not operation.is_view and kind not in LAUNCH_NOTHING:
        count("launches")
    if kind is aten._to_copy and _is_there(args[0]) != writes_there:
        count("uploads" if writes_there else "read_backs")
    elif kind is aten.copy_ and _is_there(args[0]) != _is_there(args[1]):
        count("uploads" if _is_there(args[0]) else "read_backs")
    elif kind in INDEXING:
        for index in _tensors_in(args[1]):
            if not _is_there(index):
                count("uploads")
            elif index.dtype == torch.bool:
                count("read_backs")
    elif _waits_for_values(operation, kwargs):
        count("read_backs")


def _waits_for_values(operation, kwargs):
    if operation is aten.repeat_interleave.Tensor:
        return kwargs.get("output_size") is None
    return operation.overloadpacket in GIVE_PYTHON_A_VALUE | SIZED_BY_VALUES


class _Operations(TorchDispatchMode):
    """Also sees the operations that make a tensor from none, such as ``torch.zeros(3, device=...)``."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})


class _Functions(TorchFunctionMode):
    """Sees the calls that would not reach ``_run`` whole: those that take Python's data, fused ones, and backward."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor) and _is_the_device(kwargs.get("device")):
            return function(*args, **kwargs) if _is_there(args[0]) else _uploaded(function, args, kwargs)
        if function is torch.Tensor.new_tensor and _is_there(args[0]):
            return _uploaded(torch.tensor, args[1:], {"dtype": args[0].dtype} | kwargs)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and _is_there(args[0]):
            return _indexed(function, *args)
        if function in FUSED and any(map(_is_there, _tensors_in(args, kwargs))):
            return _fused(function, args, kwargs)
        result = function(*args, **kwargs)
        if function in BACKWARD:
            SecondDevice.current.raise_faults_of_backward()
        return result


def _uploaded(function, args, kwargs):
    on_the_cpu = {name: value for name, value in kwargs.items() if name != "requires_grad"} | {"device": "cpu"}
    tensor = function(*args, **on_the_cpu).to(GPU)
    return tensor.requires_grad_() if kwargs.get("requires_grad") else tensor


def _indexed(function, tensor, index, *value):
    parts = index if isinstance(index, tuple) else (index,)
    parts = tuple(
        torch.tensor(part, dtype=None if part else torch.long) if isinstance(part, list) else part for part in parts
    )
    if value and not isinstance(value[0], torch.Tensor):
        value = (torch.tensor(value[0], dtype=tensor.dtype),)
        if not _tensors_in(parts):
            tensor[parts].fill_(value[0])
            return None
    return function(tensor, parts, *value)


def _fused(function, args, kwargs):
    device = SecondDevice.current
    if not all(map(_is_there, _tensors_in(args, kwargs))):
        device.refuse(RuntimeError(f"{function.__name__}: expected all tensors to be on the same device"))
    with device.counting():  # These copies are only the imitation's.
        host_args, host_kwargs = tree_map_only(OnDevice, torch.Tensor.cpu, (args, kwargs))
        result = tree_map_only(torch.Tensor, lambda each: each.to(GPU), function(*host_args, **host_kwargs))
    device.count("launches", FUSED[function])
    if function in (torch.gru, torch.lstm) and torch.backends.cudnn.enabled and not args[6]:  # That is ``train``.
        fault = RuntimeError("cudnn RNN backward can only be called in training mode")
        for each in result:
            if each.requires_grad:
                each.register_hook(lambda gradient: device.refuse(fault))
    return result
