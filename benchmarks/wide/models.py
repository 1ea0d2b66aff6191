"""The sizes of real models, from which the wide benchmark draws its shapes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Model:
    name: str
    width: int
    feed_forward: int  # of one expert, if it has experts
    heads: int
    kv_heads: int
    head_dim: int
    vocabulary: int
    experts: int = 0
    experts_used: int = 0
    v_head_dim: int = 0  # for latent attention, whose values are shorter than its keys
    delta_heads: int = 0  # of a gated delta network
    delta_head_dim: int = 0
    conv_channels: int = 0


MODELS = [
    Model("llama-8b", 4096, 14336, 32, 8, 128, 128256),
    Model("qwen3-0.6b", 1024, 3072, 16, 8, 128, 151936),
    Model("qwen3-1.7b", 2048, 6144, 16, 8, 128, 151936),
    Model("gemma3-4b", 2560, 10240, 8, 4, 256, 262208),
    Model("qwen3-30b-a3b", 2048, 768, 32, 4, 128, 151936, experts=128, experts_used=8),
    Model("gpt-oss-20b", 2880, 2880, 64, 8, 64, 201088, experts=32, experts_used=4),
    Model("deepseek-v2-lite", 2048, 1408, 16, 1, 576, 102400, experts=64, experts_used=6, v_head_dim=512),
    Model(
        "qwen3-next",
        width=2048,
        feed_forward=512,
        heads=16,
        kv_heads=2,
        head_dim=256,
        vocabulary=151936,
        experts=512,
        experts_used=10,
        delta_heads=32,
        delta_head_dim=128,
        conv_channels=8192,
    ),
]

# The formats that most models and caches are stored in. The library's others are drawn less often.
USUAL_WEIGHTS = ["q4_K", "q6_K", "q4_0", "q8_0", "mxfp4", "f16"]
USUAL_CACHES = ["f16", "q8_0", "q4_0", "tbq3_0"]
DEFAULT_FORMAT = "q8_0"  # for an operator that has no shapes
