// The corners of a plan's arithmetic, which docs/bundle.md defines.

import { strictEqual } from "node:assert";
import { evaluate } from "../../web/plan.js";

/** @type {import("../../web/manifest.d.ts").Instance} */
const instance = {
  name: "sample",
  operator: "sample",
  constants: {},
  arguments: [{ name: "scale", type: "float", optional: false }, { name: "n", type: "int", optional: true }],
  variants: [],
};
const inputs = { args: { scale: -1.5 }, limits: { max_lanes: 256 }, tuning: { splits: 3 } };
const LEAST = "const -9223372036854775808";

/** @type {[string, bigint | "poison"][]} */
const cases = [
  ["const -7; const 2; div 0 1", -3n],
  ["const -7; const 2; rem 0 1", -1n],
  ["const -7; const 1; shr 0 1", -4n],
  ["const 1; const 62; shl 0 1", 2n ** 62n],
  ["const 2; const 62; shl 0 1", "poison"],
  ["const 0; const 63; shl 0 1", "poison"],
  ["const 1; const 0; div 0 1", "poison"],
  [`${LEAST}; const -1; div 0 1`, "poison"],
  [`${LEAST}; const -1; rem 0 1`, "poison"],
  [`${LEAST}; const 1; sub 0 1`, "poison"],
  ["const 9007199254740993; const 2; mul 0 1", 18014398509481986n],
  ["const 5; const 1; within 0 1 0", 5n],
  ["const 5; const 1; within 0 1 1", "poison"],
  ["arg scale", 0xbfc00000n],
  ["arg n; const 0; mul 0 1", "poison"],
  ["given n; arg n; const 4; select 0 1 2", 4n],
  ["arg n; const 4; select 0 1 1", "poison"],
  ["device max_lanes; tunable splits 0", 3n],
  ["device max_lanes; tunable teams 0", 256n],
];

for (const [nodes, expected] of cases) {
  Deno.test(nodes, () => {
    const value = evaluate(instance, nodes.split("; "), inputs).at(-1);
    strictEqual(typeof value === "string" ? "poison" : value, expected);
  });
}
