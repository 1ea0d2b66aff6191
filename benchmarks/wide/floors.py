"""A device's ceilings, the floor that they put under each call, and the table of the gaps."""

from dataclasses import dataclass
from typing import Any

from drawing import Call

# One of the `results` of `ekgen bench --json`.
Result = dict[str, Any]

# What a lane of the operator `arithmetic`, in ceilings.c, does in a step.
STEP_FLOPS = 2 * 16 * 64

SHORTEST_CALL = Call("shortest_call", {}, "")


def arithmetic_calls(target: str) -> list[Call]:
    """The calls that find the rates of `exact` and of `fast` instances."""
    lanes, fast_steps = (1 << 14, 32) if target == "c" else (1 << 19, 128)
    return [
        Call(
            "arithmetic", {"precision": name}, f"n_lanes={lanes} n_steps={steps}", lanes * steps * STEP_FLOPS
        )
        for name, steps in [("exact", 32), ("fast", fast_steps)]
    ]


@dataclass
class Ceilings:
    gbps: float
    shortest_us: float
    exact_tflops: float
    fast_tflops: float

    @staticmethod
    def of(gbps: float, shortest: Result, arithmetic: list[tuple[Call, Result]]) -> "Ceilings":
        exact, fast = (call.flops / result["fastest_us"] / 1e6 for call, result in arithmetic)
        return Ceilings(gbps, shortest["fastest_us"], exact, fast)

    def floor(self, call: Call, result: Result) -> tuple[float, str]:
        """The least microseconds that the call could take, and what sets them."""
        tflops = self.fast_tflops if call.constants.get("precision") == "fast" else self.exact_tflops
        return max(
            (result["all_bytes"] / self.gbps / 1e3, "bytes"),
            (call.flops / tflops / 1e6, "arithmetic"),
            (self.shortest_us, "launch"),
        )

    def __str__(self) -> str:
        return (
            f"reads {self.gbps:.0f} GB/s, computes {self.exact_tflops:.3g} TFLOP/s exact and "
            f"{self.fast_tflops:.3g} fast, and takes {self.shortest_us:.2f} µs for the shortest call"
        )


def rows_by_gap(ceilings: Ceilings, timed: list[tuple[Call, Result]]) -> list[Result]:
    """The results with their floors, the worst first. Those that have no time come last."""
    rows = []
    for call, result in timed:
        row = result | {"operator": call.operator, "model": call.model, "flops": call.flops}
        if "median_us" in result:
            floor, bound = ceilings.floor(call, result)
            row |= {"floor_us": floor, "bound": bound, "gap": result["median_us"] / floor}
        rows.append(row)
    return sorted(rows, key=lambda row: -row.get("gap", 0))


def table(rows: list[Result]) -> str:
    name_width, model_width = (
        max(len(key), *(len(row[key]) for row in rows)) for key in ("instance", "model")
    )

    def line(figures: str, instance: str, model: str, case: str) -> str:
        return f"{figures:<40} {instance:<{name_width}} {model:<{model_width}} {case}".rstrip()

    lines = [line(f"{'gap':>6} {'µs':>10} {'floor':>9}  set by", "instance", "model", "case")]
    for row in rows:
        if "gap" in row:
            figures = f"{row['gap']:6.1f} {row['median_us']:10.2f} {row['floor_us']:9.2f}  {row['bound']}"
            lines.append(line(figures, row["instance"], row["model"], row["case"]))
        else:
            lines.append(
                line(row["status"], row["instance"], row["model"], f"{row['case']}: {row['reason']}")
            )
    return "\n".join(lines)
