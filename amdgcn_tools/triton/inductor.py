"""Makes `torch.compile` write Triton kernels for the GPU that is not there.

Dynamo and autograd trace the program with its tensors as they are, on the CPU. Only the graphs that reach
Inductor are moved to `cuda`. The code that it writes then runs as any other program does.
"""

from __future__ import annotations

import ctypes
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from amdgcn_tools.triton.device import Idle
from amdgcn_tools.triton.imports import when_imported
from amdgcn_tools.triton.listeners import notify_of_missing

_log = logging.getLogger("amdgcn_tools")
_GPU = torch.device("cuda", 0)
_CUDA, _META = 1, 14  # of c10::DeviceType
# Nothing may be timed, stored in the user's caches, or compiled or launched out of our sight.
_SETTINGS = {
    **dict.fromkeys((
        "max_autotune", "max_autotune_gemm", "coordinate_descent_tuning", "benchmark_kernel",
        "fx_graph_cache", "fx_graph_remote_cache", "autotune_local_cache", "autotune_remote_cache",
        "use_static_triton_launcher", "use_static_cuda_launcher", "triton.cudagraphs", "cpp_wrapper",
        "layout_optimization", "benchmark_fusion",
    ), False),
    "compile_threads": 1,
}  # fmt: skip
_AUTOGRAD_SETTINGS = {
    "enable_autograd_cache": False,
    "check_custom_op_aliasing": False,
}  # which reads each result


def _configured(config: Any, settings: Mapping[str, object]) -> Any:
    """With those of the settings that this version of torch has."""
    return config.patch({name: value for name, value in settings.items() if name in config._config})


@contextmanager
def _idle_device_guard() -> Iterator[None]:
    """Indexing even a fake tensor selects its device, for which a CPU build has no code.

    That of `meta` serves.
    """
    library = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / "libc10.so"))
    guards = (ctypes.c_void_p * (_META + 1)).in_dll(library, "_ZN3c104impl26device_guard_impl_registryE")
    own = guards[_CUDA]
    guards[_CUDA] = own or guards[_META]
    try:
        yield
    finally:
        guards[_CUDA] = own


def _on_gpu(value: Any) -> Any:
    from torch._subclasses.fake_tensor import FakeTensor, in_kernel_invocation_manager

    if isinstance(value, torch.device):
        return _GPU if value.type == "cpu" else value
    if not isinstance(value, FakeTensor):
        return value
    with in_kernel_invocation_manager(value.fake_mode), torch.no_grad():
        meta = value.detach()
    return FakeTensor(value.fake_mode, meta, _GPU)


def _move_to_gpu(graph_module: Any) -> None:
    for module in graph_module.modules():
        for node in module.graph.nodes:
            node.args, node.kwargs = torch.fx.node.map_aggregate((node.args, node.kwargs), _on_gpu)
            if "val" in node.meta:
                node.meta["val"] = torch.utils._pytree.tree_map(_on_gpu, node.meta["val"])
        module.recompile()


def _lift_constants(module: Any, fake_mode: Any) -> tuple[list[Any], list[Any]]:
    """Make its constant tensors its last inputs, as they cannot be moved. Gives them, and fakes of them."""
    graph, constants, fakes = module.graph, list[Any](), list[Any]()
    for node in list(graph.nodes):
        if node.op == "get_attr" and isinstance(value := attrgetter(node.target)(module), torch.Tensor):
            with graph.inserting_before(next(each for each in graph.nodes if each.op != "placeholder")):
                lifted = graph.placeholder(f"lifted_{len(constants)}")
            lifted.meta["val"] = fake_mode.from_tensor(value, static_shapes=True)
            constants.append(value)
            fakes.append(lifted.meta["val"])
            node.replace_all_uses_with(lifted)
            graph.erase_node(node)
        elif node.target is torch.ops.aten.lift_fresh_copy.default:
            node.target = torch.ops.aten.clone.default
    return constants, fakes


def _compile_for_gpu(
    compile_graph: Callable[..., Any], module: Any, inputs: Sequence[Any], **options: Any
) -> Any:
    from torch._functorch.aot_autograd import make_boxed_func
    from torch._inductor import config
    from torch._inductor.utils import BoxedBool

    plain = torch.fx.GraphModule(module, deepcopy(module.graph))
    try:
        with _configured(config, _SETTINGS), _idle_device_guard():
            constants, fakes = _lift_constants(module, torch._guards.detect_fake_mode(inputs))
            _move_to_gpu(module)
            options["cudagraphs"] = BoxedBool(False)
            compiled = compile_graph(module, [*map(_on_gpu, [*inputs, *fakes])], **options)
        return make_boxed_func(lambda *args: compiled([*args, *constants])) if constants else compiled
    except Exception as error:
        _log.debug("Inductor failed", exc_info=True)
        cause = f"Inductor cannot compile a graph with no GPU: {error}".splitlines()[0]
    _log.warning("amdgcn: %s; torch runs it, and its kernels are missing", cause)
    notify_of_missing("torch.compile", cause)
    return make_boxed_func(plain.forward)


def _forget_the_gpu() -> None:
    from torch._dynamo.device_interface import caching_worker_device_properties
    from torch._inductor.runtime.hints import DeviceProperties
    from torch.utils import _triton

    torch._dynamo.reset()
    caching_worker_device_properties.pop("cuda", None)
    for each in (
        DeviceProperties.create,
        _triton.has_triton,
        _triton.triton_backend,
        _triton.triton_hash_with_backend,
    ):
        each.cache_clear()


def _patch_dynamo(stack: ExitStack, untraced: Sequence[Callable[..., Any]]) -> None:
    from torch._C._dynamo import eval_frame
    from torch._dynamo.device_interface import CudaInterface
    from torch._dynamo.types import FrameAction, FrameExecStrategy
    from torch._dynamo.variables import ConstantVariable, TensorVariable

    for function in untraced:
        eval_frame.set_code_exec_strategy(
            function.__code__, FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP)
        )
    own = (
        "current_device",
        "set_device",
        "device_count",
        "synchronize",
        "get_device_properties",
        "is_bf16_supported",
    )
    for patcher in (
        *(patch.object(CudaInterface, name, staticmethod(getattr(torch.cuda, name))) for name in own),
        patch.multiple(CudaInterface, exchange_device=Idle, maybe_exchange_device=Idle),
        patch.object(TensorVariable, "method_attr_is_cuda", lambda *_: ConstantVariable.create(True)),
        patch.object(TensorVariable, "method_attr_device", lambda *_: ConstantVariable.create(_GPU)),
        _configured(torch._functorch.config, _AUTOGRAD_SETTINGS),
    ):
        stack.enter_context(patcher)
    _forget_the_gpu()
    stack.callback(_forget_the_gpu)


def _patch_inductor(stack: ExitStack) -> None:
    from torch._inductor import compile_fx
    from torch._inductor.runtime import triton_helpers
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner
    from torch._subclasses import fake_tensor

    def choose_first(tuner: Any, *_: Any, **__: Any) -> None:
        del tuner.launchers[1:]

    def empty(size: Any, stride: Any, dtype: Any) -> Any:
        return torch.empty_strided(size, stride, dtype=dtype, device=_GPU)

    for patcher in (
        patch.object(
            compile_fx, "_compile_fx_inner", partial(_compile_for_gpu, compile_fx._compile_fx_inner)
        ),
        patch.object(CachingAutotuner, "autotune_to_one_config", choose_first),
        patch.object(fake_tensor.FakeTensorMode, "avoid_device_init", True),
        patch.object(fake_tensor, "init_gpu_context", Idle, create=True),
        patch.object(triton_helpers, "set_driver_to_gpu", Idle),
        patch.object(torch._C._dynamo.guards, "_empty_strided_cuda", empty),
        patch.object(torch._C, "_cuda_getCurrentRawStream", lambda device: 0, create=True),
        patch.object(torch.cuda, "_DeviceGuard", Idle),
    ):
        stack.enter_context(patcher)


@contextmanager
def stand_in_inductor(untraced: Sequence[Callable[..., Any]]) -> Iterator[None]:
    """Dynamo is not to compile the functions of `untraced`, nor what they call."""
    with ExitStack() as stack:
        stack.enter_context(when_imported("torch._dynamo", partial(_patch_dynamo, stack, untraced)))
        stack.enter_context(when_imported("torch._inductor.compile_fx", partial(_patch_inductor, stack)))
        yield
