#!/usr/bin/env python3
"""Downloads SmolLM2-135M-Instruct (Apache 2.0, by Hugging Face) and writes it as an f16 GGUF file.

    fetch_model.py MODEL.gguf

It needs the packages gguf and huggingface_hub, and not PyTorch, as llama.cpp's own converter does.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def fetch(name: str) -> Path:
    return Path(hf_hub_download(REPOSITORY, name))


def fetch_json(name: str) -> Any:
    return json.loads(fetch(name).read_text(encoding="utf-8"))


def weights() -> Iterator[tuple[str, NDArray[np.float32]]]:
    """NumPy has no bfloat16, so this reads the safetensors file itself."""
    contents = fetch("model.safetensors").read_bytes()
    start = 8 + int.from_bytes(contents[:8], "little")
    for name, entry in json.loads(contents[8:start]).items():
        if name == "__metadata__":
            continue
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}, not BF16")
        first, end = entry["data_offsets"]
        halves = np.frombuffer(contents[start + first : start + end], "<u2")
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def pair_neighbours(matrix: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Rope pairs a head's two halves in the checkpoint, and neighbouring values in llama.cpp."""
    return matrix.reshape(heads, 2, -1, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape)


def add_tokeniser(writer: gguf.GGUFWriter, config: Any) -> None:
    tokeniser = fetch_json("tokenizer.json")
    vocabulary = tokeniser["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokeniser["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokeniser["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(fetch_json("tokenizer_config.json")["chat_template"])


def main(path: Path) -> None:
    config = fetch_json("config.json")
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    unfinished = path.with_name(path.name + ".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    writer.add_name(REPOSITORY)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_tokeniser(writer, config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, values in weights():
        turned = heads if "q_proj" in name else kv_heads if "k_proj" in name else 0
        ordered = pair_neighbours(values, turned) if turned else values
        stored = ordered.astype(np.float16) if ordered.ndim == 2 else ordered
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)) or name, stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.rename(path)


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit("usage: fetch_model.py MODEL.gguf, which must not exist yet")
    main(Path(sys.argv[1]))
