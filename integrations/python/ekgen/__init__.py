"""Quantised formats and their kernels, on NumPy arrays and PyTorch tensors. docs/python.md is the manual."""

from ekgen._by_name import Operator
from ekgen._functions import PagedAttention, attention, dequantize, matmul, quantize
from ekgen._library import Format, formats, load
from ekgen._native import CompileError, Error
from ekgen._native import version as __version__

__all__ = [
    "CompileError",
    "Error",
    "Format",
    "Operator",
    "PagedAttention",
    "__version__",
    "attention",
    "dequantize",
    "formats",
    "load",
    "matmul",
    "quantize",
]
