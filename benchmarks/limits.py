#!/usr/bin/env python3
"""Measures what it costs ekgen to refuse runaway inputs, and how its time grows with the instances.

    benchmarks/limits.py build/ekgen [NAME ...]

Times are CPU seconds, user and system, and memory is the peak resident size. docs/limits.md has the results.
"""

import json
import os
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

MAX_SECONDS = 2.0
# A parser that keeps building is stopped by its memory alone, as it may be reading a table.
MAX_GROWING_SECONDS = 8.0
MAX_MEGABYTES = 1000.0
MAX_GROWTH = 11.0


def kernel(body: str, before: str = "") -> str:
    return f"#include <ek.h>\n{before}\nEK_KERNEL k(uint32_t *out, uint32_t x) {{\n{body}\n}}\n"


def plan(body: str, constant: str = "") -> str:
    return (
        f"#include <ek.h>\nEK_KERNEL k(uint32_t *out, {constant} uint32_t x) {{ *out = x; }}\n"
        f"EK_OPERATOR op(uint32_t *out, ek_int n) {{\nek_grid(1, 1, 1);\n{body}\n}}\n"
    )


def with_format(decode: str, defaults: str = "", before: str = "") -> str:
    return (
        f"#include <ek.h>\n{before}\n"
        "typedef struct { uint8_t q[32]; } f;\ntypedef struct { float gain; } p;\n"
        f"static float decode(const f *b, uint32_t i, const p *g) {{ {decode}; return b->q[i] * g->gain; }}\n"
        f"static void defaults(p *g) {{ {defaults}; }}\n"
        "EK_FORMAT_WITH_PARAMS(f, p, .values = 32, .decode = decode, .defaults = defaults);\n"
    )


def chain(first: str, link: str, length: int) -> str:
    """In `link`, THIS is a number from 1 to `length`, and LAST the one before."""
    links = (link.replace("THIS", str(i)).replace("LAST", str(i - 1)) for i in range(1, length + 1))
    return "\n".join([first, *links])


def repeated(body: str, inner: int = 60000) -> str:
    return (
        f"EK_UNROLL for (int i = 0; i < 60000; i++) EK_UNROLL for (int j = 0; j < {inner}; j++) {{ {body} }}"
    )


def runaway_inputs() -> dict[str, str]:
    doubling = "static uint32_t fTHIS(uint32_t x) { return fLAST(x) + fLAST(x + 1); }"
    doubling_calls = chain("static uint32_t f0(uint32_t x) { return x; }", doubling, 60)
    deep_helper = "static uint32_t fTHIS(uint32_t x) { return fLAST(x)" + " + x" * 900 + "; }"
    return {
        "endless loop": kernel("for (;;) x++;"),
        "endless unrolling": kernel("EK_UNROLL for (;;) out[x++] = x;"),
        "endless plan": plan("while (n) n--;"),
        "nested loops": kernel("int n = 0;" + "for (int i = 0; i < 4000; i++) " * 4 + "n++;"),
        "nested loops on data": kernel("for (uint32_t i = 0; i < x; i++) " * 60 + "out[i]++;"),
        "nested unrolling": kernel(repeated("x = x * x + out[j];")),
        "nested constants": kernel("uint32_t n = 1;" + repeated("n = n % 977 * 3 + 1;")),
        "many primitives": kernel(repeated("ek_misalignment(out); ek_misalignment(out);")),
        "many fills": kernel("float a[200000];" + repeated("memset(a, j, sizeof a);")),
        "many merges": kernel("float a[50000];" + repeated("if (x) memset(a, j % 2, sizeof a);")),
        "many arrays": kernel(repeated("uint8_t a[1000000]; a[0] = 1;")),
        "many tables": kernel("uint32_t a[9999] = {0};" + repeated("a[9998] = j; x = a[x];")),
        "many cases": kernel(repeated("switch (j) {" + chain("", "case THIS:", 9999) + "; }")),
        "many masks": kernel(repeated("x ^= out[j] << 8; out[0] = x & 1;")),
        "many conditions": kernel("EK_UNROLL for (int i = 0; i < 60000; i++) if (out[i]) break;"),
        "many launches": plan(repeated("k(out, j);")),
        "many kernels": plan(repeated("k(out, j);"), "EK_CONST"),
        "long plan": plan(repeated("n = n * 3 + j;")),
        "recursion": kernel("*out = f(x);", "static int f(int x) { return x ? f(x - 1) : 0; }"),
        "doubling calls": kernel("*out = f60(x);", doubling_calls),
        "long calls": kernel("*out = f60(x);", chain("static int f0(int x) { return x; }", deep_helper, 60)),
        "deep calls": plan("f9999();").replace(
            "EK_OPERATOR", chain("void f0(void) {}", "void fTHIS(void) { fLAST(); }", 9999) + "EK_OPERATOR"
        ),
        "doubling macros": kernel("*out = M60;", chain("#define M0 x", "#define MTHIS MLAST + MLAST", 60)),
        "doubling statements": kernel("M60", chain("#define M0 x++;", "#define MTHIS MLAST MLAST", 60)),
        "doubling #if": kernel("#if M60\n#endif", chain("#define M0 1", "#define MTHIS MLAST + MLAST", 60)),
        "includes itself": '#include "input.c"\n',
        "includes itself twice": "#if __INCLUDE_LEVEL__ < 99\n" + '#include "input.c"\n' * 2 + "#endif\n",
        "includes a pipe": kernel("", '#include "pipe"'),
        "embeds a device": kernel("*out = t[x];", 'static const char t[] = {\n#embed "/dev/zero"\n};'),
        "deep brackets": kernel("*out = " + "(" * 99999 + "x" + ")" * 99999 + ";"),
        "deep negation": kernel("*out = " + "!" * 999999 + "x;"),
        "long sum": kernel("*out = x" + " + x" * 5000 + ";"),
        "longer sum": kernel("*out = x" + " + x" * 999999 + ";"),
        "long else if": kernel(chain("", "if (x == THIS) *out = LAST; else", 1500) + ";"),
        "deep structs": kernel(
            "s9999 s;", chain("typedef int s0;", "typedef struct { sLAST m; } sTHIS;", 9999)
        ),
        "deep pointers": kernel("int " + "*" * 99999 + "p;"),
        "doubling empty structs": kernel(
            "", chain("typedef struct {} s0;", "typedef struct { sLAST a, b; } sTHIS;", 60)
        ).replace("uint32_t x", "s60 x"),
        "giant table": kernel("*out = t[x];", "static const uint32_t t[400000000] = {1};"),
        "giant designator": kernel("*out = t[x];", "static const uint32_t t[] = {[400000000] = 1};"),
        "giant written table": kernel("*out = t[x];", "static const float t[] = {" + "1," * 6000000 + "};"),
        "giant array": kernel("uint32_t a[100000000]; a[x] = 1; *out = a[5];"),
        "giant file": "/*" + " " * 50000000 + "*/",
        "endless decoder": with_format("while (i < 99) continue"),
        "doubling decoder": with_format("i = f60(b->q[0])", before=doubling_calls),
        "many slow decoders": with_format(repeated("i++;"))
        + chain("", "typedef f gTHIS; EK_FORMAT_WITH_PARAMS(gTHIS, p, .values = 32, .decode = decode);", 99),
        "giant parameters": with_format("").replace("float gain;", "float gain, more[400000000];"),
        "endless defaults": with_format("", "for (;;) continue"),
        "greedy defaults": with_format(
            "", "for (;;) *(char *volatile *)g = memset(malloc(1 << 20), 1, 1 << 20)", "#include <stdlib.h>"
        ).replace("float gain;", "float gain, spare;"),
    }


def measure(command: list[str], directory: Path) -> tuple[int, float, float, str]:
    """The exit status, seconds, megabytes and messages."""
    with tempfile.TemporaryFile("w+", errors="replace") as messages:
        child = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=messages)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        messages.seek(0)
        return child.returncode, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000, messages.read()


def measure_refusal(ekgen: str, directory: Path, name: str, source: str) -> bool:
    (directory / "input.c").write_text(source)
    command = [ekgen, "emit", "--target", "wgsl", "input.c"]
    status, seconds, megabytes, messages = measure(command, directory)
    most = MAX_GROWING_SECONDS if "reading input.c needs more" in messages else MAX_SECONDS
    good = status == 1 and seconds < most and megabytes < MAX_MEGABYTES
    reason = messages.partition("error: ")[2].partition("\n")[0][:90]
    print(f"{name:24}{seconds:5.2f} s {megabytes:4.0f} MB  {'' if good else f'MISSED ({status}) '}{reason}")
    return good


def measure_growth(ekgen: str, directory: Path, operator: str, counts: tuple[int, ...]) -> bool:
    (directory / "input.c").write_text(kernel("*out = x * c;").replace("x)", "x, EK_CONST uint32_t c)", 1))
    times = []
    for count in counts:
        constants = [{"c": i} if operator == "k" else {"format": "q4_0"} for i in range(count)]
        instances = [{"operator": operator, "name": f"n{i}", "constants": c} for i, c in enumerate(constants)]
        config = {"schema": 1, "files": ["input.c"], "instances": instances}
        (directory / "ekgen.json").write_text(json.dumps(config))
        command = [ekgen, "emit", "--target", "cuda", "--no-binaries", "-o", f"{operator}{count}"]
        status, seconds, megabytes, messages = measure(command, directory)
        if status:
            sys.exit(messages)
        times.append(seconds)
        print(f"{f'{count} of {operator}':24}{seconds:5.2f} s {megabytes:4.0f} MB")
    return all(more < MAX_GROWTH * fewer for fewer, more in pairwise(times))


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    ekgen, names = str(Path(sys.argv[1]).resolve()), sys.argv[2:]
    good = True
    with tempfile.TemporaryDirectory() as path:
        directory = Path(path)
        os.mkfifo(directory / "pipe")
        for name, source in runaway_inputs().items():
            if not names or name in names:
                good &= measure_refusal(ekgen, directory, name, source)
        if not names or "growth" in names:
            good &= measure_growth(ekgen, directory, "get_rows", (10, 100, 1000))
            good &= measure_growth(ekgen, directory, "k", (100, 1000, 10000))
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
