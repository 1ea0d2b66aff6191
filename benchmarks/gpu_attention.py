#!/usr/bin/env python3
"""Times ekgen's attention on quantised caches beside PyTorch's on f16, on one GPU and in one run.

Prints a Markdown table of microseconds. It needs PyTorch with CUDA. It builds ekgen, unless
--ekrun and --bundle give a program and kernels that were built elsewhere.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SCHEMA = 1

# One kernel at one size, with the keys of `ekgen bench --json`.
Row = dict[str, Any]


class BenchmarkError(Exception):
    """A failure that is explained to the user, without a traceback."""


@dataclass
class Options:
    target: str = "cuda"
    formats: list[str] = field(default_factory=lambda: ["tbq3_0", "q4_0", "q8_0", "f16"])
    precision: str = "fast"
    heads: int = 32
    kv_heads: int = 8
    head_dim: int = 128
    positions: int = 1
    kv: list[int] = field(default_factory=lambda: [4096, 32768, 262144])
    ekrun: Path | None = None
    bundle: Path | None = None
    instance: str | None = None
    svg: Path | None = None
    json: Path | None = None


def time_peers(options: Options) -> tuple[list[Row], str, str]:
    """PyTorch's rows, its versions and its device."""
    try:
        import sdpa  # noqa: PLC0415 (so that --help works without PyTorch)
    except ImportError as error:
        raise BenchmarkError(f"this needs PyTorch 2.5 or newer: {error}") from error
    versions = sdpa.describe()
    if versions is None:
        raise BenchmarkError("PyTorch finds no CUDA device")
    rows: list[Row] = []
    for back_end in sdpa.BACK_ENDS:
        for tokens in options.kv:
            row: Row = {"instance": f"PyTorch f16, {back_end}", "size": str(tokens)}
            print(f"{row['instance']}: {tokens} tokens", file=sys.stderr)
            try:
                row["median_us"] = sdpa.median_microseconds(
                    back_end,
                    heads=options.heads,
                    kv_heads=options.kv_heads,
                    head_dim=options.head_dim,
                    positions=options.positions,
                    tokens=tokens,
                )
            except (sdpa.RefusedError, sdpa.WrongResultError) as error:
                row["reason"] = str(error)
            sdpa.release_memory()
            rows.append(row)
    return rows, versions, sdpa.device_name()


def selection(options: Options, directory: Path) -> list[str]:
    """The arguments that tell `bench` which instances to time."""
    if options.bundle:
        narrowing = ["--instance", options.instance] if options.instance else []
        return [f"--bundle={options.bundle}", "--op=attention", f"--head-dim={options.head_dim}", *narrowing]
    instances = []
    for pair in options.formats:
        keys, _, values = pair.partition("+")
        constants = {
            "k_format": keys,
            "v_format": values or keys,
            "head_dim": options.head_dim,
            "precision": options.precision,
        }
        name = "ekgen_" + pair.replace("+", "_")
        instances.append({"operator": "attention", "name": name, "constants": constants})
    config = directory / "ekgen.json"
    config.write_text(json.dumps({"schema": 1, "instances": instances}))
    return [f"--config={config}"]


def time_ours(options: Options, peers: list[Row]) -> tuple[dict[str, Any], int]:
    """The results of `bench`, which also draws the chart, and its exit status."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        command = [
            str(options.ekrun.absolute() if options.ekrun else ROOT / "scripts" / "ekgen"),
            "bench",
            "--json",
            f"--target={options.target}",
            f"--heads={options.heads}",
            f"--kv-heads={options.kv_heads}",
            f"--positions={options.positions}",
            "--kv=" + ",".join(map(str, options.kv)),
            *selection(options, directory),
        ]
        if options.svg:
            peers_file = directory / "peers.json"
            peers_file.write_text(json.dumps({"schema": SCHEMA, "results": peers}))
            command += [f"--svg={options.svg}", f"--peers={peers_file}"]
        finished = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if not finished.stdout:
        raise BenchmarkError(f"{command[0]} bench timed nothing")
    return json.loads(finished.stdout), finished.returncode


def table(rows: list[Row], sizes: list[int]) -> str:
    """A line for each kernel, and then why any has no time."""
    times = {(row["instance"], row["size"]): f"{row['median_us']:.1f}" for row in rows if "median_us" in row}
    lines = [
        "| µs a call | " + " | ".join(f"{size} tokens" for size in sizes) + " |",
        "|---|" + "---:|" * len(sizes),
    ]
    for name in dict.fromkeys(row["instance"] for row in rows):
        lines.append(f"| {name} | " + " | ".join(times.get((name, str(size)), "-") for size in sizes) + " |")
    reasons = dict.fromkeys(f"- {row['instance']}: {row['reason']}" for row in rows if "reason" in row)
    return "\n".join([*lines, "", *reasons] if reasons else lines)


def compare(options: Options, peers: list[Row], versions: str, peers_device: str) -> int:
    ours, status = time_ours(options, peers)
    if ours["device"] != peers_device:
        print(f"warning: PyTorch ran on {peers_device}, and ekgen on {ours['device']}", file=sys.stderr)
    print(
        f"{ours['device']}; ekgen on {options.target}, profile {ours['profile']}; {versions}. "
        f"{options.heads} heads, {options.kv_heads} KV heads, head size {options.head_dim}, "
        f"positions: {options.positions}.\n"
    )
    rows = peers + ours["results"]
    print(table(rows, options.kv))
    if options.json:
        record = {"schema": SCHEMA, "device": ours["device"], "peers": versions, "results": rows}
        options.json.write_text(json.dumps(record, indent=1) + "\n")
    if not any("median_us" in row for row in peers):
        raise BenchmarkError("no back end of PyTorch ran this shape")
    return status


def count(word: str) -> int:
    if not word.isdecimal() or int(word) < 1:
        raise argparse.ArgumentTypeError(f"'{word}' is not a positive whole number")
    return int(word)


def parse_options() -> Options:
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    add = parser.add_argument
    add("--target", choices=["cuda", "vulkan"], help="where ours run (cuda)")
    add("--formats", type=lambda words: words.split(","), help="F or K+V, by commas (tbq3_0,q4_0,q8_0,f16)")
    add("--precision", choices=["exact", "fast"], help="of ours (fast)")
    add("--heads", type=count, help="query heads (32)")
    add("--kv-heads", type=count, help="KV heads (8)")
    add("--head-dim", type=count, help="the head size (128)")
    add("--positions", type=count, help="query positions (1)")
    add("--kv", type=lambda words: [count(w) for w in words.split(",")], help="tokens (4096,32768,262144)")
    add("--ekrun", type=Path, help="run this ekrun or ekgen instead of building one")
    add("--bundle", type=Path, help="time this bundle's attention instances instead of --formats")
    add("--instance", help="with --bundle, only these: shell patterns, by commas")
    add("--svg", type=Path, help="draw the table in this file")
    add("--json", type=Path, help="write every row to this file")
    given = vars(parser.parse_args())
    options = Options(**given)
    if options.heads % options.kv_heads:
        parser.error("--heads must be a multiple of --kv-heads")
    if options.bundle and given.keys() & {"formats", "precision"}:
        parser.error("a bundle is already compiled: choose from it with --instance")
    if options.instance and not options.bundle:
        parser.error("--instance needs --bundle")
    return options


def main() -> int:
    options = parse_options()
    try:
        return compare(options, *time_peers(options))
    except (BenchmarkError, OSError) as error:
        print(f"{Path(__file__).name}: error: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
