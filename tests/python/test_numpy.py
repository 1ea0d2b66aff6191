import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import ekgen
import numpy as np
import pytest
from conftest import EXAMPLES, need

random = np.random.default_rng(1)


def normal(*shape):
    return random.standard_normal(shape, np.float32)


def error(got, expected):
    assert got.shape == expected.shape
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def plain_attention(q, k, v, bias=0.0):
    k, v = (x.astype(float).repeat(q.shape[1] // x.shape[1], 1) for x in (k, v))
    logits = q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3]) + bias
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ v


@pytest.mark.parametrize("name", ["q8_0", "q5_1", "bf16"])
def test_codecs_give_the_bytes_and_values_of_gguf(name):
    gguf = need("gguf")
    kind, values = gguf.GGMLQuantizationType[name.upper()], normal(3, 5, 96)
    blocks = ekgen.quantize(values, name)
    assert np.array_equal(blocks, gguf.quants.quantize(values, kind))
    assert np.array_equal(ekgen.dequantize(blocks, name), gguf.quants.dequantize(blocks, kind))


def test_any_layout_of_floats_gives_the_same_blocks():
    values = normal(4, 64).astype(np.float16).astype(np.float32)
    misaligned = np.frombuffer(b"." + values.tobytes(), np.float32, offset=1).reshape(4, 64)
    for same in (
        np.asfortranarray(values),
        values[::-1, ::-1].copy()[::-1, ::-1],
        values.astype(">f8"),
        values.astype("f2"),
        misaligned,
    ):
        assert np.array_equal(ekgen.quantize(same, "Q8_0"), ekgen.quantize(values, "q8_0"))


def test_empty_arrays():
    blocks = ekgen.quantize(normal(0, 64), "q8_0")
    assert blocks.shape == (0, 68) and ekgen.dequantize(blocks, "q8_0").shape == (0, 64)
    assert ekgen.matmul(normal(64), blocks, "q8_0").shape == (0,)
    assert ekgen.matmul(normal(0, 64), ekgen.quantize(normal(3, 64), "q8_0"), "q8_0").shape == (0, 3)


@pytest.mark.parametrize("shape", [(), (3,), (2, 9)])
@pytest.mark.parametrize(("precision", "bound"), [("exact", 1e-6), ("fast", 1.5e-2)])
def test_matmul(shape, precision, bound):
    x, blocks = normal(*shape, 256), ekgen.quantize(normal(70, 256), "q8_0")[::2]
    expected = x.astype(float) @ ekgen.dequantize(blocks, "q8_0").T
    assert error(ekgen.matmul(x, blocks, "q8_0", precision=precision), expected) < bound


def test_attention_over_part_of_a_token_major_cache():
    q, cache = normal(2, 3, 4, 64).swapaxes(1, 2), ekgen.quantize(normal(2, 2, 90, 2, 64), "q8_0")
    k, v = cache.swapaxes(2, 3)[:, :, :, :70]
    plain = [ekgen.dequantize(x, "q8_0") for x in (k, v)]
    past = np.where(np.arange(70) <= np.arange(67, 70)[:, None], 0, -np.inf).astype("f2")
    assert error(ekgen.attention(q, k, v, "q8_0"), plain_attention(q, *plain)) < 1e-6
    for options in ({"causal": True}, {"attn_mask": past}, {"attn_mask": (past == 0)[None, None]}):
        assert error(ekgen.attention(q, k, v, "q8_0", **options), plain_attention(q, *plain, past)) < 1e-6


@pytest.mark.parametrize("layout", ["NHD", "HND"])
def test_paged_attention(layout):
    q, pool = normal(3, 4, 64), ekgen.quantize(normal(9, 2, 16, 2, 64), "q8_0")
    indptr, indices, last = np.array([0, 3, 4, 4]), np.array([7, 0, 5, 2]), np.array([9, 16, 0])
    paged = ekgen.PagedAttention("q8_0", layout)
    paged.plan(indptr, indices, last, 4, 2, 64, 16)
    out = paged.run(q, pool if layout == "NHD" else pool.swapaxes(2, 3).copy())
    for i, length in enumerate([41, 16]):
        pages = ekgen.dequantize(pool[indices[indptr[i] : indptr[i + 1]]], "q8_0")
        k, v = (pages[:, side].reshape(1, -1, 2, 64)[:, :length].swapaxes(1, 2) for side in (0, 1))
        assert error(out[i], plain_attention(q[i, None, :, None], k, v)[0, :, 0]) < 1e-6
    assert not out[2].any()
    with pytest.raises(ValueError, match="the cache has 5"):
        paged.run(q, (pool if layout == "NHD" else pool.swapaxes(2, 3))[:5])


def test_a_users_format_and_operator():
    ekgen.load(EXAMPLES / "formats/lloyd2.c", EXAMPLES / "transpose.c")
    w = normal(8, 128)
    assert 0.3 < error(ekgen.dequantize(ekgen.quantize(w, "lloyd2"), "lloyd2"), w) < 0.4
    out = np.empty((128, 8), np.float32)
    ekgen.Operator("transpose")(**{"in": w}, out=out, rows=8, columns=128)
    assert np.array_equal(out, w.T)


def packed(codes, order=range(8)):
    """Eight nibbles of the last axis to an int32."""
    return (
        sum(codes[..., at::8].astype(np.uint32) << 4 * i for i, at in enumerate(order)).view(np.int32).copy()
    )


@pytest.mark.parametrize("name", ["gptq4", "awq4"])
def test_a_checkpoints_planes(name):
    ekgen.load(EXAMPLES / "formats/checkpoints.c")
    codes, zeros, scales = (
        random.integers(0, 16, (256, 24)),
        random.integers(1, 16, (2, 24)),
        normal(2, 24).astype("f2"),
    )
    order = (0, 2, 4, 6, 1, 3, 5, 7)
    qweight, qzeros = (
        (packed(codes.T).T.copy(), packed(zeros - 1))
        if name == "gptq4"
        else (packed(codes, order), packed(zeros, order))
    )
    blocks = np.empty((24, ekgen.formats()[name].row_bytes(256)), np.uint8)
    ekgen.Operator("from_planes", format=name)(
        plane0=qweight, plane1=scales, plane2=qzeros, rows=blocks, n_rows=24, row_length=256
    )
    assert np.array_equal(
        ekgen.dequantize(blocks, name).T, (codes - zeros.repeat(128, 0)) * scales.repeat(128, 0).astype(float)
    )


def test_a_mistake_shows_its_line_and_an_edit_takes_effect(tmp_path):
    path = tmp_path / "mine é.c"
    source = (
        "#include <ek.h>\ntypedef struct { int8_t q; } mine;\n"
        "static float f(const mine *b, uint32_t i) { return %s; }\n"
        "EK_FORMAT(mine, .values = 1, .decode = f);\n"
    )
    path.write_text(source % "b->absent")
    with pytest.raises(ekgen.CompileError, match=r"(?s)mine é.c:3:.*return b->absent"):
        ekgen.load(path)
    for factor in (2, 3):
        path.write_text(source % f"{factor} * b->q")
        ekgen.load(path)
        assert ekgen.dequantize(np.array([5], np.uint8), "mine") == 5 * factor


def test_a_file_that_changes_behind_its_load_spoils_nothing(tmp_path):
    header, path, x = tmp_path / "factor.h", tmp_path / "edited.c", np.ones(1, "f4")
    header.write_text("#define FACTOR 2")
    path.write_text(
        '#include <ek.h>\n#include "factor.h"\ntypedef struct { int8_t q; } edited;\n'
        "static float f(const edited *b, uint32_t i) { return FACTOR * b->q; }\n"
        "EK_FORMAT(edited, .values = 1, .decode = f);\n"
    )
    ekgen.load(path)
    blocks = np.array([[5]], np.uint8)
    assert ekgen.dequantize(blocks, "edited") == 10
    header.write_text("#define FACTOR 3")
    with pytest.raises(ekgen.Error, match=r"edited.c.* has changed"):
        ekgen.matmul(x, blocks, "edited")
    path.rename(tmp_path / "moved.c")
    assert ekgen.dequantize(ekgen.quantize(x, "bf16"), "bf16") == 1
    ekgen.load(tmp_path / "moved.c")
    assert ekgen.matmul(x, blocks, "edited") == 15


def test_a_wrong_number_mask_or_page_is_named():
    q, rows = normal(1, 2, 1, 64), np.array([0, 1])
    with pytest.raises(TypeError, match="logit_softcap is None"):
        ekgen.attention(q, HEADS, HEADS, "q8_0", softcap=None)
    with pytest.raises(TypeError, match="bool or float16"):
        ekgen.attention(q, HEADS, HEADS, "q8_0", attn_mask=normal(5))
    with pytest.raises(ValueError, match="page_size is 1"):
        ekgen.PagedAttention("q8_0").plan(rows, rows[:1], rows[1:], 2, 2, 64, 1)


BLOCKS, HEADS = np.zeros((4, 68), np.uint8), np.zeros((1, 2, 5, 68), np.uint8)
NORM = ekgen.Operator("sum_rows")


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: ekgen.quantize([1.0] * 32, "q8_0"), TypeError, "is a list"),
        (lambda: ekgen.quantize(np.arange(32), "q8_0"), TypeError, "must hold floats"),
        (lambda: ekgen.quantize(np.array(1.0), "f16"), ValueError, "shape"),
        (lambda: ekgen.quantize(normal(33), "q8_0"), ValueError, "multiple of 32"),
        (lambda: ekgen.quantize(normal(32), "q8_9"), ValueError, "did you mean 'q8_0'"),
        (lambda: ekgen.quantize(normal(256), "iq2_s"), ValueError, "no encoder"),
        (lambda: ekgen.dequantize(normal(34), "q8_0"), TypeError, "uint8"),
        (lambda: ekgen.dequantize(BLOCKS[:, 1:], "q8_0"), ValueError, "multiple of 34"),
        (lambda: ekgen.matmul(normal(32), BLOCKS, "q8_0"), ValueError, "rows of 32 values"),
        (lambda: ekgen.matmul(normal(64), BLOCKS[0], "q8_0"), ValueError, "rows, bytes"),
        (lambda: ekgen.matmul(normal(64), BLOCKS, "q8_0", precision="best"), ValueError, "'exact' or 'fast'"),
        (lambda: ekgen.attention(normal(1, 3, 1, 64), HEADS, HEADS, "q8_0"), ValueError, "n_heads"),
        (lambda: ekgen.attention(normal(2, 2, 1, 64), HEADS, HEADS, "q8_0"), ValueError, "do not agree"),
        (
            lambda: ekgen.attention(normal(1, 2, 1, 64), HEADS, HEADS, "q8_0", attn_mask=normal(2, 1, 5)),
            ValueError,
            "broadcast",
        ),
        (lambda: ekgen.load("absent.c"), FileNotFoundError, "absent.c"),
        (lambda: ekgen.Operator("sum_row")(x=normal(2)), ekgen.CompileError, "did you mean"),
        (lambda: NORM(x=normal(4), z=1), TypeError, "no argument 'z'"),
        (lambda: NORM(x=np.zeros(4), y=normal(1), n_rows=1, row_length=4), TypeError, "float32"),
        (lambda: NORM(x=normal(4), y=normal(1), n_rows=1, row_length=4.5), TypeError, "integer"),
        (lambda: NORM(x=normal(4), y=normal(1), n_rows=1, row_length=5), ValueError, "x"),
        (
            lambda: NORM(x=normal(4), y=np.frombuffer(bytes(4), "f"), n_rows=1, row_length=4),
            ValueError,
            "written",
        ),
    ],
)
def test_wrong_calls_say_why(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


def round_trip(values):
    return ekgen.dequantize(ekgen.quantize(values, "q8_0"), "q8_0")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forked_processes():
    parts = [normal(64, 32 * n) for n in range(1, 40)]
    expected = [round_trip(part) for part in parts]
    with ThreadPoolExecutor(4) as threads:
        assert all(map(np.array_equal, threads.map(round_trip, parts), expected))
    with multiprocessing.get_context("fork").Pool(1) as processes:
        assert all(map(np.array_equal, processes.map_async(round_trip, parts).get(60), expected))
