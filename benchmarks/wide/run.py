#!/usr/bin/env python3
"""Times every operator, small and large, at shapes that a seed draws from real models.

Prints each call beside its floor, the largest gap first. docs/performance.md explains the table.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict
from fnmatch import fnmatchcase
from math import ceil
from pathlib import Path

import shapes  # noqa: F401 (it registers its shapes)
from drawing import Call, Settings, draw_calls
from floors import SHORTEST_CALL, Ceilings, arithmetic_calls, rows_by_gap, table

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SCHEMA = 1
MOST_COMPILERS = 16
MOST_CPU_COPIES = 8  # of a call's data: hundreds would make a run take many minutes

# A run's folder holds these, and a bundle. A packed one also holds the scripts, and ekrun with its libraries.
RECORD, CALLS, ARITHMETIC, CONFIG = "calls.json", "calls.txt", "arithmetic.txt", "ekgen.json"


class BenchmarkError(Exception):
    """A failure that is explained to the user, without a traceback."""


def output_of(*command: str | Path, may_fail: bool = False) -> str:
    finished = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if finished.returncode and not (may_fail and finished.stdout):
        raise BenchmarkError(f"{Path(command[0]).name} {command[1]} failed")
    return finished.stdout


# ---- Where there is a compiler


def find_programs(given: Path | None) -> Path:
    """The folder that has ekgen and ekrun. They are built unless it is given."""
    if given:
        return given.absolute()
    output_of(ROOT / "scripts" / "ekgen", "--version")
    return Path(os.environ.get("EKGEN_BUILD", ROOT / "build"))


def emit(options: argparse.Namespace, programs: Path, folder: Path) -> None:
    """Draws the calls, and writes them and their kernels to the folder."""
    prompt, depth = (64, 4096) if options.target == "c" else (512, 32768)
    settings = Settings(options.seed, options.precision, options.prompt or prompt, options.depth or depth)
    drawn = list(draw_calls(json.loads(output_of(programs / "ekgen", "list", "--json")), settings))
    for pattern in options.only:
        if not any(fnmatchcase(call.operator, pattern) for call in drawn):
            raise BenchmarkError(f"no operator is named '{pattern}'")
    calls = [call for call in drawn if any(fnmatchcase(call.operator, pattern) for pattern in options.only)]
    lists = {CALLS: [SHORTEST_CALL, *calls], ARITHMETIC: arithmetic_calls(options.target)}
    instances = {
        call.instance: {"name": call.instance, "operator": call.operator, "constants": call.constants}
        for call in [*lists[CALLS], *lists[ARITHMETIC]]
    }
    config = {"schema": 1, "files": [str(HERE / "ceilings.c")], "instances": list(instances.values())}
    record = {"target": options.target, "seed": options.seed, "calls": [asdict(call) for call in calls]}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / CONFIG).write_text(json.dumps(config, indent=1) + "\n")
    (folder / RECORD).write_text(json.dumps(record, indent=1) + "\n")
    for name, listed in lists.items():
        (folder / name).write_text("".join(f"{call.instance} {call.case}\n" for call in listed))
    selection = [f"--target={options.target}", f"--config={folder / CONFIG}", "--with-bandwidth"]
    output_of(programs / "ekgen", "emit", *selection, "-o", folder)


def pack(programs: Path, folder: Path) -> None:
    """Adds what a machine with only Python and a driver needs to time the folder's calls."""
    cjson = re.findall(r"=> (\S*libcjson\S*)", output_of("ldd", programs / "ekrun"))
    for file in [programs / "ekrun", *map(Path, cjson), *HERE.glob("*.py")]:
        shutil.copy(file, folder)


# ---- Where there is a device


def compile_in_parallel(bench: list[str]) -> None:
    """Fills the runtime's cache. A failure is left for the timing to meet and report."""
    shards = min(os.cpu_count() or 1, MOST_COMPILERS)
    compilers = [
        subprocess.Popen(
            [*bench, "--prepare-only", f"--shard={shard + 1}/{shards}"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        for shard in range(shards)
    ]
    for compiler in compilers:
        compiler.wait()


def report(options: argparse.Namespace, ekrun: Path, folder: Path) -> int:
    record = json.loads((folder / RECORD).read_text())
    target = record["target"]
    bench = [str(ekrun), "bench", "--json", f"--target={target}", f"--bundle={folder}"]
    main_run = [*bench, f"--calls={folder / CALLS}"]
    main_run += [f"--bandwidth={options.bandwidth}"] if options.bandwidth else []
    if target == "c":
        main_run.append(f"--copies={MOST_CPU_COPIES}")
    else:
        compile_in_parallel(main_run)
    results = json.loads(output_of(*main_run, may_fail=True))
    shortest, *others = results["results"]
    if "bandwidth_gbps" not in results or "median_us" not in shortest:
        raise BenchmarkError("the device's ceilings could not be measured")
    gbps = results["bandwidth_gbps"]
    arithmetic_run = [*bench, f"--calls={folder / ARITHMETIC}", "--copies=1", f"--bandwidth={ceil(gbps)}"]
    rates = json.loads(output_of(*arithmetic_run))["results"]
    ceilings = Ceilings.of(gbps, shortest, list(zip(arithmetic_calls(target), rates, strict=True)))
    rows = rows_by_gap(ceilings, list(zip((Call(**call) for call in record["calls"]), others, strict=True)))
    print(f"{results['device']} ({target}) {ceilings}. The seed is {record['seed']}.\n\n{table(rows)}")
    if options.json:
        head = {"schema": SCHEMA, "target": target, "device": results["device"], "seed": record["seed"]}
        whole = head | {"ceilings": asdict(ceilings), "results": rows}
        options.json.write_text(json.dumps(whole, indent=1) + "\n")
    return int(any(row["status"] == "failed" for row in rows))


# ---- The command line


def count(word: str) -> int:
    if not word.isdecimal() or int(word) < 1:
        raise argparse.ArgumentTypeError(f"'{word}' is not a positive whole number")
    return int(word)


def parse_options() -> argparse.Namespace:
    """In a packed folder the calls are already drawn, so only the options for timing exist."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--bandwidth", type=count, metavar="GBPS", help="the read bandwidth, if it is known (measured)")
    add("--json", type=Path, metavar="FILE", help="also write every row to this file")
    if (HERE / RECORD).exists():
        parser.set_defaults(target=None)
        return parser.parse_args()
    add("--target", required=True, choices=["c", "cuda", "vulkan", "wgsl", "metal"], help="where to run")
    add("--seed", type=int, default=1, help="what the shapes and formats are drawn from (1)")
    add("--only", type=lambda words: words.split(","), default=["*"], help="operators: patterns, by commas")
    add("--precision", choices=["exact", "fast"], default="fast", help="of operators that have one (fast)")
    add("--prompt", type=count, help="the tokens of a prompt (512, or 64 on c)")
    add("--depth", type=count, help="the tokens in a long cache (32768, or 4096 on c)")
    add("--pack", type=Path, metavar="DIR", help="time nothing, but write a folder whose run.py does")
    add("--programs", type=Path, metavar="DIR", help="use this folder's ekgen and ekrun instead of building")
    options = parser.parse_args()
    if options.pack and (options.json or options.bandwidth):
        parser.error("--pack times nothing: give --json and --bandwidth to the run.py that it writes")
    if options.pack and any(options.pack.glob("*")) and not (options.pack / RECORD).exists():
        parser.error(f"{options.pack} holds other files; choose a new folder")
    return options


def run(options: argparse.Namespace) -> int:
    if not options.target:
        paths = [str(HERE), os.environ.get("LD_LIBRARY_PATH")]
        os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, paths))
        return report(options, HERE / "ekrun", HERE)
    programs = find_programs(options.programs)
    if options.pack:
        emit(options, programs, options.pack)
        pack(programs, options.pack)
        return 0
    with tempfile.TemporaryDirectory() as name:
        emit(options, programs, Path(name))
        return report(options, programs / "ekrun", Path(name))


def main() -> int:
    try:
        return run(parse_options())
    except (BenchmarkError, OSError) as error:
        print(f"{Path(__file__).name}: error: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
