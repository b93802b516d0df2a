"""Ways to cut the cost of many small tensor operations: fusing them, overlapping them, and replaying them on a GPU."""

import logging
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, ClassVar
from weakref import WeakSet

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only

from lit_qd import distributed

EAGER_CALLS = 2


def fused[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """`function` through torch.compile, or as it is where that fails, as on a machine with no C++ compiler."""
    from torch._dynamo.exc import TorchDynamoException

    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # It reports an unused CUDA toolkit.
    chosen = torch.compile(function, dynamic=False, options={"size_asserts": False})

    def call(*arguments: Any) -> Result:
        nonlocal chosen
        try:
            return chosen(*arguments)
        except TorchDynamoException as error:
            warnings.warn(f"Running without torch.compile, which failed: {str(error).splitlines()[0]}", stacklevel=1)
            chosen = function
            return function(*arguments)

    return call


@contextmanager
def tensor_cores(device: torch.device) -> Iterator[None]:
    """Lets a GPU's matrix products round to TF32, for work whose own error is far larger."""
    # This reads what either of torch's two interfaces has set. The older one raises once the newer has been used.
    matmul = torch.backends.cuda.matmul
    before = matmul.fp32_precision
    if device.type != "cuda" or before == "tf32":
        yield
        return
    matmul.fp32_precision = "tf32"
    try:
        yield
    finally:
        matmul.fp32_precision = before


@contextmanager
def one_thread() -> Iterator[None]:
    """Torch's idle threads spin for a while after each operation, on cores that a threaded simulator needs."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def in_threads[Result](function: Callable[..., Result], calls: list[tuple[Any, ...]]) -> list[Result]:
    """Shares the cores out by call, which keeps them busy through operations too small to split.

    `function` must draw no random numbers, since the order of the calls is not fixed.
    """
    threads, low_precision = torch.get_num_threads(), torch.is_autocast_enabled("cpu")
    if not 1 < threads <= len(calls):
        return [function(*arguments) for arguments in calls]

    def call(arguments: tuple[Any, ...]) -> Result:
        with torch.autocast("cpu", enabled=low_precision):
            return function(*arguments)

    with one_thread(), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(call, calls))


class Graphed[Result]:
    """Replays a function from a CUDA graph when its arguments are on a GPU; elsewhere it just calls it.

    There is one graph for each set of argument shapes and non-tensor values. The function must not sync with
    the host, and any other tensor that it reads must only ever change in place.
    """

    _all: ClassVar[WeakSet[Graphed[Any]]] = WeakSet()

    def __init__(self, function: Callable[..., Result], collective: bool = False) -> None:
        self.function = function
        self.collective = collective
        self._calls: dict[tuple[Any, ...], int] = {}
        self._graphs: dict[tuple[Any, ...], tuple[torch.cuda.CUDAGraph, list[Tensor], Result]] = {}

    @classmethod
    def forget_all(cls) -> None:
        """A graph holds addresses, and a module that moves between devices, as around each fit, gets new ones."""
        for graphed in cls._all:
            graphed._calls.clear()
            graphed._graphs.clear()
        cls._all.clear()

    def __call__(self, *arguments: Any) -> Result:
        first = arguments[0][0] if isinstance(arguments[0], tuple) else arguments[0]
        if not first.is_cuda or (self.collective and distributed.world_size() > 1):
            return self.function(*arguments)
        leaves = tree_flatten(arguments)[0]
        key = tuple(leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in leaves)
        if key not in self._graphs:
            self._all.add(self)
            # The first calls do real work while they warm up libraries, so no update is ever applied twice.
            self._calls[key] = self._calls.get(key, 0) + 1
            if self._calls[key] <= EAGER_CALLS:
                return self.function(*arguments)
            self._graphs[key] = self._capture(arguments)
        graph, inputs, result = self._graphs[key]
        torch._foreach_copy_(inputs, [leaf for leaf in leaves if isinstance(leaf, Tensor)])
        graph.replay()
        return tree_map_only(Tensor, Tensor.clone, result)

    def _capture(self, arguments: tuple[Any, ...]) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Result]:
        static = tree_map_only(Tensor, lambda leaf: leaf.clone(memory_format=torch.contiguous_format), arguments)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            result = self.function(*static)
        return graph, [leaf for leaf in tree_flatten(static)[0] if isinstance(leaf, Tensor)], result
