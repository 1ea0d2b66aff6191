"""The calls that a model makes of each operator.

A function here returns `d.call(flops, ...)`, with the operator's constants and the words of its case, as
`ekgen verify --case` takes them. It gives flops only where arithmetic may be the floor. An operator that has
the constant `precision` gets the run's.
"""

from dataclasses import replace

from drawing import BATCH, FEW, ONE, PROMPT, Call, Draw, timed
from models import Model

# ---- Products


def matrix_of(d: Draw) -> tuple[int, int]:
    """The rows and the row length of one of a layer's matrices."""
    m = d.model
    queries, keys = m.heads * m.head_dim, m.kv_heads * m.head_dim
    attention = [(queries, m.width), (keys, m.width), (m.width, queries)]
    return d.random.choice([*attention, (m.feed_forward, m.width), (m.width, m.feed_forward)])


def is_dense(m: Model) -> bool:
    return not m.experts


def product(d: Draw, rows: int, length: int, planes: int = 1) -> Call:
    return d.call(
        2 * planes * rows * length * d.tokens,
        format=d.weights(length, unusual=0.3),
        n_rows=rows,
        row_length=length,
        n_columns=d.tokens,
        **({"n_planes": planes} if planes > 1 else {}),
        **d.if_constant(tile_columns=d.tokens),
    )


@timed("mul_mv", ONE, ONE, ONE, FEW)
@timed("mul_mm", BATCH, PROMPT)
def any_product(d: Draw) -> Call:
    return product(d, *matrix_of(d))


@timed("mul_mv", ONE, ONE, FEW, needs=is_dense)
@timed("mul_mm", FEW, BATCH, PROMPT, needs=is_dense)
def large_product(d: Draw) -> Call:
    return product(d, d.model.feed_forward, d.model.width)


@timed("mul_mv", ONE, needs=lambda m: m.experts)
@timed("mul_mm", BATCH, needs=lambda m: m.experts)
def experts_product(d: Draw) -> Call:
    return product(d, d.model.feed_forward, d.model.width, planes=d.model.experts_used)


def fused_product(d: Draw, rows: int, length: int, matrices: int, **words: int | str) -> Call:
    flops = 2 * matrices * rows * length * d.tokens
    if d.tokens > 1:
        words["n_columns"] = d.tokens
    return d.call(flops, format=d.weights(length), n_rows=rows, row_length=length, **words)


@timed("linear", ONE, ONE, needs=is_dense)
@timed("linear_mm", FEW, PROMPT, needs=is_dense)
def gate_and_up(d: Draw) -> Call:
    return fused_product(d, d.model.feed_forward, d.model.width, 2, activation="silu", gated=1, norm=1)


@timed("linear", ONE, ONE)
@timed("linear_mm", BATCH, PROMPT)
def projection_to_residual(d: Draw) -> Call:
    m = d.model
    return fused_product(d, m.width, d.random.choice([m.feed_forward, m.heads * m.head_dim]), 1, residual=1)


@timed("linear_qkv", ONE, ONE, needs=lambda m: not m.v_head_dim)
def qkv(d: Draw) -> Call:
    m, weights = d.model, d.weights(d.model.width)
    queries, keys = m.heads * m.head_dim, m.kv_heads * m.head_dim
    return d.call(
        2 * (queries + 2 * keys) * m.width * d.tokens,
        q_format=weights,
        k_format=weights,
        v_format=weights,
        q_rows=queries,
        k_rows=keys,
        v_rows=keys,
        row_length=m.width,
        norm=1,
    )


# ---- Attention and its cache


def over_cache(d: Draw, positions: int, cached: int, pair_flops: int, **words: int | str) -> Call:
    """`pair_flops` is the work for one query head, over all the tokens that its positions see."""
    m = d.model
    query_rows = positions * m.heads // m.kv_heads
    tile_rows = 4 if query_rows <= 4 else 8 if query_rows <= 8 or m.head_dim > 256 else 16
    return d.call(
        m.heads * pair_flops,
        head_dim=m.head_dim,
        n_heads=m.heads,
        n_kv_heads=m.kv_heads,
        n_positions=positions,
        n_tokens=cached,
        layout="token-major",
        **d.if_constant(tile_rows=tile_rows),
        **words,
    )


def attention(d: Draw, positions: int, cached: int, sequences: int = 1) -> Call:
    m, cache = d.model, d.cache(unusual=0.2)
    visible = sequences * (positions * cached - positions * (positions - 1) // 2)
    return over_cache(
        d,
        positions,
        cached,
        2 * visible * (m.head_dim + (m.v_head_dim or m.head_dim)),
        k_format=cache,
        v_format=cache,
        v_head_dim=m.v_head_dim,
        n_batch=sequences,
        mask="window",  # an engine's causal mask, since the window holds every token
        window=cached,
    )


@timed("attention", ONE, PROMPT)
def short_attention(d: Draw) -> Call:
    return attention(d, d.tokens, d.settings.prompt)


@timed("attention", ONE, ONE, FEW, PROMPT)
def long_attention(d: Draw) -> Call:
    return attention(d, d.tokens, max(d.tokens, d.settings.depth))


@timed("attention", BATCH)
def attention_of_sequences(d: Draw) -> Call:
    return attention(d, 1, max(1, d.settings.depth // d.tokens), sequences=d.tokens)


@timed("score", ONE, FEW)
def scores(d: Draw) -> Call:
    cached = d.random.choice([d.settings.prompt, d.settings.depth])
    return over_cache(d, d.tokens, cached, 2 * d.tokens * cached * d.model.head_dim, format=d.cache(0.5))


@timed("attention_merge", ONE, PROMPT)
def two_parts(d: Draw) -> Call:
    m = d.model
    return d.call(n_parts=2, n_rows=d.tokens * m.heads, row_length=m.v_head_dim or m.head_dim)


@timed("attention_inputs", ONE, ONE, needs=lambda m: not m.v_head_dim)
def heads_of_a_token(d: Draw) -> Call:
    m, cache = d.model, d.cache()
    return d.call(
        k_format=cache, v_format=cache, head_dim=m.head_dim, n_heads=m.heads, n_kv_heads=m.kv_heads, norm=1
    )


@timed("set_rows", ONE, ONE, ONE, PROMPT, PROMPT)
def cache_rows(d: Draw) -> Call:
    length = d.model.kv_heads * d.model.head_dim
    return d.call(format=d.cache(0.3), n_rows=d.tokens, row_length=length, indices="shuffled", index_bytes=8)


@timed("rope", ONE, PROMPT)
def queries(d: Draw) -> Call:
    return d.call(n_positions=d.tokens, n_heads=d.model.heads, head_dim=d.model.head_dim)


@timed("softmax", ONE, BATCH)
def weights_of_tokens(d: Draw) -> Call:
    cached = d.settings.depth if d.tokens == 1 else d.settings.prompt
    return d.call(mask_type="f16", n_planes=d.model.heads, n_rows=d.tokens, row_length=cached, mask=1)


# ---- Between the products


@timed("get_rows", ONE, PROMPT)
def embeddings(d: Draw) -> Call:
    width = d.model.width
    return d.call(format=d.weights(width, 0.3), n_rows=d.tokens, row_length=width, indices="shuffled")


@timed("rms_norm", ONE, PROMPT)
@timed("residual_add", ONE, PROMPT)
@timed("sum_rows", ONE, PROMPT)
def residual_stream(d: Draw) -> Call:
    return d.call(n_rows=d.tokens, row_length=d.model.width)


@timed("norm", ONE, PROMPT)
def norm_of_heads(d: Draw) -> Call:
    return d.call(n_planes=d.tokens, n_rows=d.model.heads, row_length=d.model.head_dim, weight=1)


@timed("elementwise", ONE, PROMPT)
def scaled_stream(d: Draw) -> Call:
    return d.call(combine="multiply", n_rows=d.tokens, row_length=d.model.width, b_rows=1)


@timed("gated_activation", ONE, PROMPT)
def gate(d: Draw) -> Call:
    return d.call(n_values=d.tokens * d.model.feed_forward * max(1, d.model.experts_used))


@timed("softmax", ONE, PROMPT, needs=lambda m: m.experts)
def router(d: Draw) -> Call:
    return d.call(n_rows=d.tokens, row_length=d.model.experts)


@timed("argsort", ONE, PROMPT, needs=lambda m: m.experts)
def best_experts(d: Draw) -> Call:
    return d.call(n_rows=d.tokens, row_length=d.model.experts, n_kept=d.model.experts_used, descending=1)


# ---- Recurrent layers


@timed("causal_conv", ONE, PROMPT, needs=lambda m: m.conv_channels)
def convolution(d: Draw) -> Call:
    return d.call(n_channels=d.model.conv_channels, n_taps=4, n_positions=d.tokens)


@timed("delta_rule", ONE, BATCH, needs=lambda m: m.delta_heads)
def recurrence(d: Draw) -> Call:
    heads, size = d.model.delta_heads, d.model.delta_head_dim
    # Each element of the state is decayed, and is in three multiply-adds.
    return d.call(7 * d.tokens * heads * size * size, head_dim=size, n_heads=heads, n_positions=d.tokens)


# ---- Outputs


@timed("sample_greedy", ONE, FEW)
def greedy(d: Draw) -> Call:
    return d.call(n_logits=d.model.vocabulary, n_rows=d.tokens)


@timed("sample_top_k", ONE, ONE, FEW)
def top_k(d: Draw) -> Call:
    k = d.random.choice([20, 40, 64, 1000, d.model.vocabulary])
    return d.call(n_logits=d.model.vocabulary, n_rows=d.tokens, top_k=k)


@timed("istft", ONE, BATCH)
def speech(d: Draw) -> Call:
    """Kokoro's vocoder, with a quarter of a second of speech for each token."""
    return replace(d.call(n_fft=20, hop=5, n_frames=1200 * d.tokens), model="kokoro")
