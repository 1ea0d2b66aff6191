"""Times PyTorch's scaled_dot_product_attention on an f16 cache, in the way that `ekgen bench` times ours."""

import math
import statistics
import warnings
from collections.abc import Callable, Sequence

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

BACK_ENDS = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}

# As in reference/timing/benchmark.c.
CACHES_PER_ROTATION = 4
MOST_COPIES = 256
FEWEST_CALLS = 8
FEWEST_SAMPLES = 5
MOST_SAMPLES = 31
SAMPLING_MICROSECONDS = 20e3
WARM_MICROSECONDS = 50e3

# Relative L2. Rounding the output to f16 alone gives about 3e-4.
LARGEST_ERROR = 2e-3


class RefusedError(Exception):
    """The back end cannot run the shape."""


class WrongResultError(Exception):
    """The back end's output is not attention's."""


def describe() -> str | None:
    """The versions in use, or None if PyTorch has no CUDA device."""
    if not torch.cuda.is_available():
        return None
    return f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"


def device_name() -> str:
    return str(torch.cuda.get_device_name())


def _normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.float16, device="cuda")


def _attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, enable_gqa=q.shape[1] != k.shape[1])


def _check(out: torch.Tensor, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    """Compares with float64, a KV head at a time to spare memory."""
    kv_heads, head_dim = k.shape[1], k.shape[3]
    queries = q.double().reshape(kv_heads, -1, head_dim) / math.sqrt(head_dim)
    expected = torch.stack(
        [(queries[i] @ k[0, i].double().T).softmax(-1) @ v[0, i].double() for i in range(kv_heads)]
    )
    error = float((out.double().reshape(expected.shape) - expected).norm() / expected.norm())
    if not error <= LARGEST_ERROR:
        raise WrongResultError(f"the relative error is {error:.2g}")


def _replay(graph: torch.cuda.CUDAGraph, samples: int) -> list[float]:
    """Microseconds for each replay. All are queued at once, so that the GPU never waits for the host."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(samples + 1)]
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    return [1e3 * events[i].elapsed_time(events[i + 1]) for i in range(samples)]


def copies_needed(cache_bytes: int) -> int:
    rotation = CACHES_PER_ROTATION * int(torch.cuda.get_device_properties(0).L2_cache_size)
    return min(MOST_COPIES, math.ceil(rotation / cache_bytes))


def time_in_graph(
    attend: Callable[..., object], q: torch.Tensor, caches: Sequence[Sequence[torch.Tensor]]
) -> float:
    """The median microseconds of a call, while the copies of the cache take turns."""
    calls = math.ceil(FEWEST_CALLS / len(caches)) * len(caches)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call in range(calls):
            attend(q, *caches[call % len(caches)])
    once = _replay(graph, 1)[0]
    _replay(graph, math.ceil(WARM_MICROSECONDS / once))
    samples = max(FEWEST_SAMPLES, min(MOST_SAMPLES, int(SAMPLING_MICROSECONDS / once)))
    return statistics.median(_replay(graph, samples)) / calls


def median_microseconds(
    back_end: str, *, heads: int, kv_heads: int, head_dim: int, positions: int, tokens: int
) -> float:
    """The time of one call, over copies of a head-major cache that take turns to stay out of the L2."""
    torch.manual_seed(1)
    copies = copies_needed(2 * kv_heads * tokens * head_dim * 2)
    with sdpa_kernel(BACK_ENDS[back_end]), torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            q = _normal(1, heads, positions, head_dim)
            caches = [[_normal(1, kv_heads, tokens, head_dim) for _ in "kv"] for _ in range(copies)]
            out = _attend(q, *caches[0])
        except RuntimeError as error:
            raise RefusedError(str(error).partition("\n")[0]) from error
        _check(out, q, *caches[0])
        return time_in_graph(_attend, q, caches)


def release_memory() -> None:
    torch.cuda.empty_cache()
