"""A node pack that gives a ComfyUI server a pretend GPU, to find tensors on the wrong device.

Every tensor stays in the CPU's memory. Those "on the GPU" have their storage marked, report that
device, and are refused wherever CUDA or MPS would refuse them. Only a test's own server loads this.
"""

import sys

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

NODE_CLASS_MAPPINGS = {}
GPU, CPU = torch.device("mps", 0), torch.device("cpu")
MOVES = {"to", "type_as", "cpu"}
# These take their result's device from the first tensor, and may read others from anywhere.
FROM_ANYWHERE = {"copy_", "view_as", "expand_as", "__set__", "_has_compatible_shallow_copy_type"}
INDEXING = {"__getitem__", "__setitem__"}


def storage(tensor):
    return getattr(tensor, "_qdata", tensor).untyped_storage()  # a quantised one wraps its data


def is_on_gpu(tensor):
    return getattr(storage(tensor), "on_gpu", False)


def tensors_in(value):
    return [x for x in tree_leaves(value) if isinstance(x, torch.Tensor) and not x.is_meta]


def names_a_device(value):
    return isinstance(value, torch.device) or (
        isinstance(value, str) and value[:3] in ("cpu", "mps")
    )


def refusal(name, arguments, keywords):
    tensors = tensors_in([arguments, keywords])
    if name in MOVES | FROM_ANYWHERE or name.startswith("new_") or name.endswith("_like"):
        return None
    if name in ("numpy", "__array__"):
        return "it is on the GPU" if is_on_gpu(tensors[0]) else None
    if name in INDEXING:
        by_gpu = any(is_on_gpu(index) and index.ndim for index in tensors_in(arguments[1]))
        return "a GPU index on a CPU tensor" if by_gpu and not is_on_gpu(arguments[0]) else None
    if any(map(is_on_gpu, tensors)) and any(x.ndim and not is_on_gpu(x) for x in tensors):
        return "its tensors are on two devices"
    return None


def result_is_on_gpu(name, arguments, keywords):
    named = [keywords.get("device"), *(arguments[1:] if name in MOVES else ())]
    if asked := [str(each) for each in named if names_a_device(each)]:
        return asked[0].startswith("mps")
    tensors = tensors_in([arguments, keywords])
    if name in MOVES:
        return name != "cpu" and is_on_gpu(tensors[-1])
    if name in FROM_ANYWHERE | INDEXING or name.startswith("new_") or name.endswith("_like"):
        tensors = tensors[:1]
    return any(map(is_on_gpu, tensors))


class PretendGPU(TorchFunctionMode):
    calls = 0  # that gave a result on the GPU

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        name, keywords = getattr(function, "__name__", ""), keywords or {}
        if name == "__get__":
            answers = {"device": GPU, "is_cpu": False}
            asked = getattr(function.__self__, "__name__", "")
            if asked in answers and any(map(is_on_gpu, tensors_in(arguments))):
                return answers[asked]
        if name in ("__get__", "_parse_to", "device"):
            return function(*arguments, **keywords)
        if reason := refusal(name, arguments, keywords):
            raise RuntimeError(f"The pretend GPU refuses {name}: {reason}.")

        on_gpu = result_is_on_gpu(name, arguments, keywords)
        given = {id(storage(x)) for x in tensors_in([arguments, keywords])}
        if name == "to":
            arguments = [CPU if names_a_device(each) else each for each in arguments]
        if names_a_device(keywords.get("device")) and str(keywords["device"]).startswith("mps"):
            keywords = keywords | {"device": CPU}
        result = function(*arguments, **keywords)
        PretendGPU.calls += on_gpu

        def placed(tensor):
            if not tensors_in(tensor) or is_on_gpu(tensor) == on_gpu:
                return tensor
            if id(storage(tensor)) in given:  # it is a view, or else a move, which copies
                if name not in MOVES and "device" not in keywords:
                    return tensor
                tensor = tensor.clone()
            storage(tensor).on_gpu = on_gpu
            return tensor

        if isinstance(result, torch.Tensor):
            return placed(result)
        tree_map(placed, result)
        return result


class GeneratorOnAnyDevice(torch.Generator):
    def __new__(cls, device=None):
        return super().__new__(cls)

    def __init__(self, device=None):
        pass


def install():
    import comfy.model_management as management
    import execution

    torch.Generator = GeneratorOnAnyDevice
    management.get_torch_device = lambda: GPU
    management.vram_state = management.VRAMState.NORMAL_VRAM
    management.should_use_bf16 = management.should_use_fp16 = lambda *_, **__: False
    stock = execution.PromptExecutor.execute

    def execute(*arguments, **keywords):
        with PretendGPU():
            stock(*arguments, **keywords)

    execution.PromptExecutor.execute = execute


class LeftOnTheWrongDevice:
    """Shows that the pretence is in force."""

    FUNCTION, OUTPUT_NODE, RETURN_TYPES = "run", True, ()

    @classmethod
    def INPUT_TYPES(cls):
        return {}

    def run(self):
        print(f"Calls on the pretend GPU: {PretendGPU.calls}", flush=True)
        return torch.ones(2) + torch.ones(2).to(GPU)


if "execution" in sys.modules:
    install()
    NODE_CLASS_MAPPINGS["LeftOnTheWrongDevice"] = LeftOnTheWrongDevice
