"""Tensors that compute on the CPU, say that they are elsewhere, and refuse what CUDA's refuse.

That is: to become a NumPy array, and to meet a CPU tensor other than a single number or an index.
"""

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree

DEVICE, CPU = torch.device("meta"), torch.device("cpu")


def _is_on_the_cpu(value):
    return type(value) in (torch.Tensor, torch.nn.Parameter) and value.is_cpu and value.dim() > 0


def _data_of(value):
    if isinstance(value, Elsewhere):
        return value.held
    is_blank = isinstance(value, torch.Tensor) and value.is_meta  # autograd makes its zeros by the device alone
    return torch.zeros(value.shape, dtype=value.dtype) if is_blank else value


class Elsewhere(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        wrapper = torch.Tensor._make_wrapper_subclass(cls, held.shape, dtype=held.dtype, device=DEVICE, **layout)
        wrapper.held = held
        return wrapper

    def __repr__(self):
        return f"Elsewhere({self.held})"

    def numpy(self):
        raise TypeError("a tensor on a GPU must be copied to the CPU before it becomes an array")

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, operator, types, arguments=(), keywords=None):
        keywords, name = dict(keywords or {}), operator.overloadpacket.__name__
        leaves = name == "_to_copy" and keywords.get("device") == CPU
        operands = arguments[:1] + arguments[2:] if name in ("index", "index_put", "index_put_") else arguments
        if name != "copy_" and any(map(_is_on_the_cpu, _pytree.tree_leaves((operands, keywords)))):
            raise RuntimeError(f"{name} got tensors on two devices")
        keywords |= {"device": CPU} if "device" in keywords else {}
        result = operator(*_pytree.tree_map(_data_of, arguments), **_pytree.tree_map(_data_of, keywords))
        if operator._schema.is_mutable:
            return arguments[0]
        return result if leaves else _pytree.tree_map_only(torch.Tensor, Elsewhere, result)


class PretendGpu(TorchFunctionMode):
    """While it is entered, what is sent to `DEVICE` keeps its data."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if function is torch.Tensor.to and arguments[1:2] == (DEVICE,) and arguments[0].is_cpu:
            return Elsewhere(arguments[0].detach().clone())
        if function is torch.tensor and keywords.get("device") == DEVICE:
            return Elsewhere(torch.tensor(*arguments))
        if function is torch.nn.functional.one_hot and isinstance(arguments[0], Elsewhere):
            return Elsewhere(function(arguments[0].held, *arguments[1:]))
        if (
            function is torch.Tensor.__getitem__
            and arguments[0].is_meta
            and isinstance(arguments[1], np.ndarray | list)
        ):
            return arguments[0][Elsewhere(torch.tensor(arguments[1]))]
        return function(*arguments, **keywords)
