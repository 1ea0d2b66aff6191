#!/usr/bin/env python3
"""Turns text into token ids for `ekgen run`, and compares what it computes with the transformers library.

    scripts/model.py tokenise MODEL TEXT.txt > tokens.txt
    scripts/model.py decode MODEL tokens.txt
    scripts/model.py compare MODEL tokens.txt ekgen run examples/paths/llama.json --target vulkan

It needs transformers, and `compare` needs torch. MODEL is the directory that `ekgen run --model` takes.
"""

import argparse
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

GENERATED = 32
TOLERANCE = 1e-3  # of the largest logit


def tokeniser(model: str) -> Any:
    return import_module("transformers").AutoTokenizer.from_pretrained(model)


def read_ids(file: Path) -> list[int]:
    return [int(word) for word in file.read_text().split()]


def run_ekgen(command: list[str]) -> tuple[str, Any]:
    """Gives the command's output and its logits."""
    with tempfile.TemporaryDirectory() as directory:
        logits = f"{directory}/logits.safetensors"
        done = subprocess.run([*command, "--logits", logits], check=False, stdout=subprocess.PIPE, text=True)
        if done.returncode:
            sys.exit(done.returncode)
        return done.stdout, import_module("safetensors.torch").load(Path(logits).read_bytes())["logits"]


def agrees(what: str, ours: Any, theirs: Any) -> bool:
    error = float((ours - theirs).abs().max() / theirs.abs().max())
    print(f"{what}: the logits of {len(ours)} positions differ by up to {error:.2g} of the largest")
    return error <= TOLERANCE


def compare(directory: str, tokens: Path, command: list[str]) -> bool:
    """Checks the prompt's logits, and then greedy generation, with an f32 cache."""
    torch = import_module("torch")
    torch.set_grad_enabled(False)
    model = import_module("transformers").AutoModelForCausalLM.from_pretrained(directory).float()
    prompt = read_ids(tokens)
    # Not model.generate, which applies the model's own penalties and stops at its end token.
    step = model(torch.tensor([prompt]), use_cache=True)
    prompt_logits = step.logits[0]
    logits, greedy = [], []
    for _ in range(GENERATED):
        logits.append(step.logits[0, -1])
        greedy.append(int(logits[-1].argmax()))
        step = model(torch.tensor([greedy[-1:]]), past_key_values=step.past_key_values, use_cache=True)

    command = [*command, "--model", directory, "--k", "f32"]
    _, ours = run_ekgen(
        [*command, "--score", str(tokens), "--baseline", "f32", "--context", str(len(prompt))]
    )
    good = agrees("prefill", ours, prompt_logits)
    output, ours = run_ekgen([*command, "--prompt", str(tokens), "--generate", str(GENERATED)])
    same = sum(int(word) == token for word, token in zip(output.split(), greedy, strict=True))
    print(f"greedy: {same} of {GENERATED} tokens are the same")
    return agrees("decode", ours, torch.stack(logits)) and same == GENERATED and good


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["tokenise", "decode", "compare"])
    parser.add_argument("model")
    parser.add_argument("file", type=Path)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="for compare: how to run the path")
    options = parser.parse_args()
    if (options.action == "compare") != bool(options.command):
        parser.error("compare, and only compare, takes a command after the file")
    if options.action == "tokenise":
        print(*tokeniser(options.model)(options.file.read_text(encoding="utf-8"), verbose=False)["input_ids"])
    elif options.action == "decode":
        print(tokeniser(options.model).decode(read_ids(options.file)))
    else:
        return 0 if compare(options.model, options.file, options.command) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
