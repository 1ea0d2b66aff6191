"""A quantised KV cache for the models of transformers, and the attention that reads it."""

import functools
from typing import Any

import transformers
from torch import Tensor
from transformers.cache_utils import DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import AttentionMaskInterface, sdpa_mask

from ekgen._functions import Precision, attention, quantize
from ekgen._library import find_format


class _Layer(DynamicLayer):
    """Its keys and values are blocks, which the base class appends, crops and reorders as it would floats."""

    def __init__(self, k_format: str, v_format: str, precision: Precision) -> None:
        super().__init__()
        self.k_format, self.v_format, self.precision = k_format, v_format, precision

    def update(
        self, key_states: Tensor, value_states: Tensor, *more: Any, **options: Any
    ) -> tuple[Tensor, Tensor]:
        k, v = super().update(
            quantize(key_states, self.k_format), quantize(value_states, self.v_format), *more, **options
        )
        # A model hands these two straight to its attention, and nothing else of its cache.
        k.ekgen_settings = (self.k_format, self.v_format, self.precision)
        return k, v


class Cache(transformers.Cache):
    """Pass it as `past_key_values`. The model gets an attention that reads it, and is otherwise SDPA."""

    def __init__(
        self,
        model: transformers.PreTrainedModel,
        format: str,
        v_format: str | None = None,
        *,
        precision: Precision = "exact",
    ) -> None:
        layer = functools.partial(
            _Layer, find_format(format).name, find_format(v_format or format).name, precision
        )
        model.set_attn_implementation("ekgen")
        if model.config._attn_implementation != "ekgen":
            raise ValueError(f"{type(model).__name__} does not let its attention be replaced")
        super().__init__(layer_class_to_replicate=layer)


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    if key.is_floating_point() and (options.get("softcap") or options.get("s_aux") is not None):
        key, value = quantize(key, "f32"), quantize(value, "f32")  # SDPA has neither
        key.ekgen_settings = ("f32", "f32", "exact")
    if key.is_floating_point():
        result: tuple[Tensor, None] = sdpa_attention_forward(
            module, query, key, value, attention_mask, **options
        )
        return result
    if (
        not hasattr(key, "ekgen_settings")
        or options.get("dropout")
        or options.get("position_bias") is not None
    ):
        raise ValueError(
            "an ekgen Cache takes no dropout or position bias, and no model that changes its cached keys"
        )
    k_format, v_format, precision = key.ekgen_settings
    out = attention(
        query,
        key,
        value,
        k_format,
        v_format,
        attn_mask=attention_mask,
        causal=attention_mask is None and getattr(module, "is_causal", True),
        scale=options.get("scaling"),
        softcap=options.get("softcap") or 0.0,
        sinks=options.get("s_aux"),
        precision=precision,
    )
    return out.transpose(1, 2), None


transformers.AttentionInterface.register("ekgen", _attend)
AttentionMaskInterface.register("ekgen", sdpa_mask)
