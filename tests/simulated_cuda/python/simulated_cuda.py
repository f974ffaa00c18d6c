"""Gives torch the simulated device. Import it before torch, which looks for CUDA only once."""

import ctypes
import os
from pathlib import Path

ctypes.CDLL(str(Path(os.environ["CANDOR_BUILD"], "tests/simulated/libcuda.so.1")), ctypes.RTLD_GLOBAL)

import torch  # noqa: E402
from torch.overrides import TorchFunctionMode  # noqa: E402
from torch.utils._pytree import tree_leaves, tree_map_only  # noqa: E402

# A torch without CUDA lacks the Python side of it.
torch.cuda._lazy_init = lambda: None
torch.cuda.synchronize = torch._C._accelerator_synchronizeDevice
torch._C._cuda_beginAllocateCurrentThreadToPool = lambda device, pool: None
torch._C._cuda_endAllocateToPool = lambda device, pool: None


def unseen(function):
    """The guard passes over code that has no file, so its findings name the program's own lines."""
    function.__code__ = function.__code__.replace(co_filename="<placement>")
    return function


@unseen
def to_device(tensor):
    return tensor.to("cuda", non_blocking=True)


@unseen
def to_host(tensor):
    return tensor.cpu()


class Placement(TorchFunctionMode):
    """Moves a tensor where a program that was written for a GPU would have moved it: to the weights that it meets."""

    LEFT_ALONE = frozenset(["to", "copy_", "type_as", "__set__", "_pack_padded_sequence", "_pad_packed_sequence",
                            "_has_compatible_shallow_copy_type", "backward", "grad"])  # fmt: skip

    @unseen
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = getattr(function, "__name__", "")
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if name in self.LEFT_ALONE or not any(tensor.is_cuda for tensor in tensors):
            return function(*args, **kwargs)
        writes_first = name == "__setitem__" or name.startswith("__i") or (name[-1:] == "_" != name[-2:-1])
        stays_on_host = name in {"numpy", "__array__"} or (writes_first and not tensors[0].is_cuda)
        lengths = (
            args[1] if name in {"lstm", "gru"} and isinstance(args[1], torch.Tensor) and args[1].dim() == 1 else None
        )
        move = to_host if stays_on_host else to_device
        with torch._C.DisableTorchFunction():
            args, kwargs = tree_map_only(torch.Tensor, move, (args, kwargs))
        if lengths is not None:
            args = (args[0], lengths, *args[2:])
        return function(*args, **kwargs)


@unseen
def placed_parameter(module, name, value):
    if type(value) is torch.nn.Parameter and value.is_cpu:
        value.data = value.data.cuda()


@unseen
def placed_buffer(module, name, value):
    return value.cuda() if value is not None and value.is_cpu else None


def run_on_device():
    """From here on, a program that was written for the CPU has its models on the device, and its data on the host."""
    torch.nn.modules.module.register_module_parameter_registration_hook(placed_parameter)
    torch.nn.modules.module.register_module_buffer_registration_hook(placed_buffer)
    Placement().__enter__()
