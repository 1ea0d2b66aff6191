"""Calls of the built-in operators on arrays of any place. This turns shapes into their arguments."""

from __future__ import annotations

import math
from typing import Any

from ekgen import _library
from ekgen._library import find_format
from ekgen._places import Place, place_of

_MOST_VALUES = 1 << 29  # in one call of a codec, since a kernel addresses 4 GiB of a buffer
_KEPT_CALLS = 256
_CODEC = "rows values row_length n_rows n_indices"
_PRODUCT = "matrix x y n_rows row_length n_columns row_stride"
_ATTENTION = (
    "q k v out n_batch n_heads n_positions n_kv_heads n_tokens scale logit_softcap causal"
    " q_batch_stride q_head_stride q_position_stride k_head_stride k_row_stride v_head_stride v_row_stride"
)


def _check_axes(name: str, x: Any, axes: str | None) -> None:
    if x.ndim == 0 or (axes and x.ndim != axes.count(",") + 1):
        raise ValueError(f"{name} has the shape {tuple(x.shape)}; it must be [{axes or '..., row'}]")


def _floats(place: Place, name: str, x: Any, axes: str | None = None) -> Any:
    if not place.is_float(x):
        raise TypeError(f"{name} has the dtype {place.dtype(x)}; it must hold floats")
    _check_axes(name, x, axes)
    return place.cast(x, "float32")


def _blocks(place: Place, name: str, x: Any, axes: str | None = None) -> Any:
    place.check(name, x)
    if place.dtype(x) != "uint8":
        raise TypeError(
            f"{name} has the dtype {place.dtype(x)}; blocks are uint8, as ekgen.quantize gives them"
        )
    _check_axes(name, x, axes)
    return place.rows(x)


def _convert(place: Place, operator: str, format: _library.Format, blocks: Any, values: Any) -> None:
    """Rows are taken end to end, in parts of whole rows."""
    length, size, count = values.shape[-1], blocks.shape[-1], math.prod(values.shape[:-1])
    kernel = _library.kernel(place, operator, "format=" + format.name, _CODEC)
    step = max(1, _MOST_VALUES // max(length, 1))
    for first in range(0, count if length else 0, step):
        rows = min(step, count - first)
        kernel(
            place.address(blocks) + first * size, rows * size,
            place.address(values) + 4 * first * length, 4 * rows * length,
            length, rows, rows,
        )  # fmt: skip


def quantize(values: Any, name: str) -> Any:
    place, format = place_of("values", values), find_format(name)
    if not format.has_encoder:
        raise ValueError(f"{format.name} has no encoder")
    values = place.dense(_floats(place, "values", values))
    blocks = place.empty((*values.shape[:-1], format.row_bytes(values.shape[-1])), "uint8")
    _convert(place, "set_rows", format, blocks, values)
    return blocks


def dequantize(blocks: Any, name: str) -> Any:
    place, format = place_of("blocks", blocks), find_format(name)
    blocks = place.dense(_blocks(place, "blocks", blocks))
    values = place.empty((*blocks.shape[:-1], format.row_length(blocks.shape[-1])), "float32")
    _convert(place, "get_rows", format, blocks, values)
    return values


def _check_precision(precision: str) -> None:
    if precision not in ("exact", "fast"):
        raise ValueError(f"precision is {precision!r}; it must be 'exact' or 'fast'")


def matmul(x: Any, blocks: Any, name: str, precision: str) -> Any:
    place, format = place_of("x", x), find_format(name)
    _check_precision(precision)
    columns, blocks = place.dense(_floats(place, "x", x)), _blocks(place, "blocks", blocks, "rows, bytes")
    length, (n_rows, size), count = x.shape[-1], blocks.shape, math.prod(x.shape[:-1])
    if format.row_length(size) != length:
        raise ValueError(f"x has rows of {length} values, and the matrix of {format.row_length(size)}")
    y = place.empty((*x.shape[:-1], n_rows), "float32")
    operator, settings = "mul_mm", f"format={format.name} precision={precision}"
    if count <= (1 if precision == "fast" else 8):
        operator, settings = "mul_mv", f"{settings} tile_columns={1 << max(count - 1, 0).bit_length()}"
    _library.kernel(place, operator, settings, _PRODUCT)(
        *place.buffer(blocks), *place.buffer(columns), *place.buffer(y),
        n_rows, length, count, place.strides(blocks)[0]
    )  # fmt: skip
    return place.cast(y, x.dtype)


def _mask_words(place: Place, mask: Any, shape: tuple[int, int, int, int]) -> tuple[Any, tuple[int, ...]]:
    """The mask in binary16, which must stay alive, and its words."""
    place.check("attn_mask", mask)
    sizes = (1,) * (4 - mask.ndim) + tuple(mask.shape)
    if (
        len(sizes) > 4
        or sizes[3] != shape[3]
        or any(a not in (1, b) for a, b in zip(sizes, shape, strict=True))
    ):
        raise ValueError(
            f"attn_mask has the shape {tuple(mask.shape)}; it must broadcast to {shape}, with all the tokens"
        )
    if place.dtype(mask) == "bool":
        mask = place.cast(place.library.where(mask, 0.0, -math.inf), "float16")
    elif place.dtype(mask) != "float16":
        raise TypeError(
            f"attn_mask has the dtype {place.dtype(mask)}; kernels read bool or float16, so round it to that"
        )
    mask = place.dense(place.cast(mask, "float16").reshape(sizes))
    strides = [stride if count > 1 else 0 for count, stride in zip(sizes, place.strides(mask), strict=True)]
    return mask, (*place.buffer(mask), strides[0], strides[2])


def attention(
    q: Any, k: Any, v: Any, k_name: str, v_name: str, mask: Any, causal: bool, scale: float | None,
    softcap: float, sinks: Any, page_table: Any, lengths: Any, precision: str,
) -> Any:  # fmt: skip
    """With a page table, k and v start with an axis of pages. It gives [batch, positions, heads, values]."""
    place = place_of("q", q)
    key = None
    if mask is None and sinks is None and page_table is None and type(k) is type(v) is type(q):
        key = (
            place.layout(q),
            place.layout(k),
            place.layout(v),
            k_name,
            v_name,
            causal,
            scale,
            softcap,
            precision,
        )
        if key in _library.calls:
            return _library.calls[key](q, k, v)
    given, k_format, v_format = (k, v), find_format(k_name), find_format(v_name)
    _check_precision(precision)
    queries = place.rows(_floats(place, "q", q, "batch, heads, positions, values"))
    k = _blocks(place, "k", k, "batch, KV heads, tokens, bytes")
    v = _blocks(place, "v", v, "batch, KV heads, tokens, bytes")
    (batch, heads, positions, head_dim), (outer, kv_heads, tokens, k_size) = q.shape, k.shape
    if v.shape[:3] != k.shape[:3] or (page_table is None and outer != batch):
        raise ValueError(
            f"the shapes of q, k and v do not agree: {tuple(q.shape)}, {tuple(k.shape)}, {tuple(v.shape)}"
        )
    if k_format.row_length(k_size) != head_dim:
        raise ValueError(f"q has heads of {head_dim} values, and k of {k_format.row_length(k_size)}")
    v_head_dim, rows = v_format.row_length(v.shape[3]), heads // max(kv_heads, 1) * positions
    tile_rows = (
        4 if rows <= 4 or place.target == "c" or head_dim > 256 else 8 if rows <= 8 or head_dim > 128 else 16
    )
    settings = (
        f"k_format={k_format.name} v_format={v_format.name} head_dim={head_dim} v_head_dim={v_head_dim}"
        f" tile_rows={tile_rows} precision={precision}"
    )
    k_strides, v_strides = place.strides(k), place.strides(v)
    more: tuple[int, ...] = (k_strides[0], v_strides[0])
    if page_table is None:
        names, more = _ATTENTION + " k_batch_stride v_batch_stride q_pos_base", (*more, tokens - positions)
    else:
        if len(lengths) != batch:
            raise ValueError(f"q has {batch} sequences, and the page table {len(lengths)}")
        settings, tokens = f"{settings} page_tokens={tokens}", tokens * page_table.shape[1]
        names = _ATTENTION + " k_page_stride v_page_stride n_pages page_table lengths"
        more += (outer, *_indices(place, "the page table", page_table), *_indices(place, "lengths", lengths))
    if mask is not None:
        mask, words = _mask_words(place, mask, (batch, 1, positions, tokens))
        names, more = names + " mask mask_batch_stride mask_position_stride", more + words
    if sinks is not None:
        place.check("sinks", sinks)
        if tuple(sinks.shape) != (heads,):
            raise ValueError(f"sinks has the shape {tuple(sinks.shape)}; it must be ({heads},)")
        sinks = place.dense(_floats(place, "sinks", sinks))
        names, more = names + " sinks", more + place.buffer(sinks)
    kernel, shape = (
        _library.kernel(place, "attention", settings, names),
        (batch, positions, heads, v_head_dim),
    )
    q_bytes, k_bytes, v_bytes = (place.buffer(x)[1] for x in (queries, k, v))
    numbers = (
        4 * math.prod(shape), batch, heads, positions, kv_heads, tokens,
        max(head_dim, 1) ** -0.5 if scale is None else scale, softcap, bool(causal),
        *place.strides(queries)[:3], *k_strides[1:3], *v_strides[1:3], *more,
    )  # fmt: skip
    dtype, address, converts = q.dtype, place.address, queries is not q

    def call(q: Any, k: Any, v: Any) -> Any:
        q, out = place.rows(place.cast(q, "float32")) if converts else q, place.empty(shape, "float32")
        kernel(address(q), q_bytes, address(k), k_bytes, address(v), v_bytes, address(out), *numbers)
        return place.cast(out, dtype) if converts else out

    # A model's layers repeat a call with other arrays, and all of the above takes longer than the launch.
    if key and k is given[0] and v is given[1]:
        if len(_library.calls) > _KEPT_CALLS:
            _library.calls.clear()
        _library.calls[key] = call
    return call(queries, k, v)


def _indices(place: Place, name: str, x: Any) -> tuple[int, int]:
    place.check(name, x)
    if place.dtype(x) != "int32" or not place.is_dense(x):
        raise TypeError(f"{name} must be a contiguous array of int32")
    return place.buffer(x)
