#!/usr/bin/env python3
"""Times ekgen.attention from PyTorch, on the host and on the GPU, beside PyTorch's own on an f16 cache."""

import functools
import time
from collections.abc import Callable

import ekgen
import sdpa
import torch

HEADS, KV_HEADS, HEAD_DIM = 32, 8, 128


def host_microseconds(call: Callable[[], object]) -> float:
    """The fastest of several runs, each too short to fill the stream's queue."""
    times = []
    for _ in range(20):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(100):
            call()
        times.append((time.perf_counter() - start) * 1e4)
    return min(times)


def main() -> None:
    print(
        f"{sdpa.device_name()}, {sdpa.describe()}\n\n"
        "| tokens | cache | q | GPU µs | host µs |\n|--:|---|---|--:|--:|"
    )
    for tokens in (4096, 32768):
        theirs = sdpa.median_microseconds(
            "cuDNN", heads=HEADS, kv_heads=KV_HEADS, head_dim=HEAD_DIM, positions=1, tokens=tokens
        )
        print(f"| {tokens} | f16, cuDNN | float16 | {theirs:.1f} | |")
        for format in ("q4_0", "q8_0"):
            blocks = ekgen.quantize(torch.randn(2, 1, KV_HEADS, tokens, HEAD_DIM, device="cuda"), format)
            caches = [blocks.clone().unbind() for _ in range(sdpa.copies_needed(blocks.nbytes))]
            attend = functools.partial(ekgen.attention, format=format, precision="fast")
            for dtype in ("float32", "float16"):
                q = torch.randn(1, HEADS, 1, HEAD_DIM, device="cuda", dtype=getattr(torch, dtype))
                host = host_microseconds(functools.partial(attend, q, *caches[0]))
                gpu = sdpa.time_in_graph(attend, q, caches)
                print(f"| {tokens} | {format} | {dtype} | {gpu:.1f} | {host:.1f} |")


if __name__ == "__main__":
    main()
