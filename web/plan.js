// Follows a variant's plan, as docs/bundle.md defines it. Nothing here touches a device.

/** @import { Instance, LaunchStep, Variant } from "./manifest.d.ts" */

/**
 * @typedef {object} Inputs
 * @property {Record<string, unknown>} args The call's arguments, already checked against their types.
 * @property {Record<string, number>} limits By the names that `device` nodes use.
 * @property {Record<string, number>} tuning
 *
 * @typedef {object} Launch
 * @property {import("./manifest.d.ts").Kernel} kernel
 * @property {number[]} grid
 * @property {({ region: string, offset: number } | null)[]} buffers A region is an argument, or an area of scratch.
 * @property {number[]} scalars
 * @property {number[]} specs
 *
 * @typedef {object} Plan
 * @property {Map<string, number>} extents The bytes that it touches of each region, where it says.
 * @property {Launch[]} launches
 */

/** The name of each area of scratch starts with this, and no argument's can. */
export const SCRATCH = "the scratch memory";

const WORD = 2 ** 32;

/** A call that the operator's requirements or the device's limits rule out. */
export class UnsupportedError extends Error {
  /** @override */
  name = "UnsupportedError";
}

// ---- Nodes

/** @typedef {bigint | string} Value A string is poison, and says where it came from. */

/** @type {Record<string, (a: bigint, b: bigint, c: bigint) => bigint | null>} */
const operations = {
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => b ? a / b : null,
  rem: (a, b) => b && a / b < 2n ** 63n ? a % b : null,
  shl: (a, b) => b >= 0n && b <= 62n ? a << b : null,
  shr: (a, b) => b >= 0n && b <= 62n ? a >> b : null,
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  eq: (a, b) => BigInt(a === b),
  lt: (a, b) => BigInt(a < b),
  within: (a, low, high) => a >= low && a <= high ? a : null,
};

/**
 * @param {string} operation
 * @param {Value[]} operands
 * @returns {Value}
 */
function apply(operation, operands) {
  if (operation === "select") {
    return typeof operands[0] === "string" ? operands[0] : operands[operands[0] ? 1 : 2];
  }
  if (!Object.hasOwn(operations, operation)) throw new Error(`the plan has an unknown node "${operation}"`);
  const poison = operands.find((operand) => typeof operand === "string");
  if (poison) return poison;
  const [a, b, c] = operands.map(BigInt);
  const result = operations[operation](a, b, c);
  if (result !== null && result === BigInt.asIntN(64, result)) return result;
  return operation === "within" ? `${a} is outside ${b} to ${c}` : `${operation}(${a}, ${b}) has no value in 64 bits`;
}

/**
 * @param {Instance} instance
 * @param {string} name
 */
function isFloat(instance, name) {
  return instance.arguments.some((argument) => argument.name === name && argument.type === "float");
}

/**
 * The value of every node.
 * @param {Instance} instance
 * @param {string[]} nodes
 * @param {Inputs} inputs
 */
export function evaluate(instance, nodes, { args, limits, tuning }) {
  /** @type {Value[]} */
  const values = [];
  /** @type {Record<string, (name: string, operand: string) => Value>} */
  const leaves = {
    const: (digits) => BigInt(digits),
    given: (name) => BigInt(Object.hasOwn(args, name)),
    device: (name) => BigInt(limits[name]),
    tunable: (key, otherwise) => Object.hasOwn(tuning, key) ? BigInt(tuning[key]) : values[Number(otherwise)],
    arg: (name) => {
      if (!Object.hasOwn(args, name)) return `${name} was not given`;
      const value = Number(args[name]);
      return BigInt(isFloat(instance, name) ? new Uint32Array(Float32Array.of(value).buffer)[0] : value);
    },
  };
  for (const node of nodes) {
    const [operation, ...words] = node.split(" ");
    values.push(
      Object.hasOwn(leaves, operation)
        ? leaves[operation](words[0], words[1])
        : apply(operation, words.map((word) => values[Number(word)])),
    );
  }
  return values;
}

// ---- Steps

/**
 * @param {Value} value
 * @param {string} what
 */
function known(value, what) {
  if (typeof value === "string") throw new UnsupportedError(`${what} cannot be computed: ${value}`);
  return value;
}

/**
 * @param {Value} value
 * @param {string} what
 * @param {number} low
 * @param {number} high
 */
export function bounded(value, what, low, high) {
  const number = known(value, what);
  if (number >= low && number <= high) return Number(number);
  throw new UnsupportedError(`${what} is ${number}, but must be at ${number < low ? `least ${low}` : `most ${high}`}`);
}

/**
 * @param {Variant} variant
 * @param {LaunchStep} step
 * @param {Value[]} values
 * @param {Record<string, number>} limits
 * @returns {Launch}
 */
function launchOf(variant, step, values, limits) {
  const kernel = variant.kernels[step.kernel];
  /** @type {(node: number, what: string, low?: number, high?: number) => number} */
  const word = (node, what, low = 0, high = WORD - 1) => bounded(values[node], `${what} of ${kernel.name}`, low, high);
  word(step.lanes, "the number of lanes", 1, limits.max_lanes);
  word(step.shared_bytes, "the shared memory in bytes", 0, limits.max_shared);
  return {
    kernel,
    grid: [..."xyz"].map((axis, i) => word(step.grid[i], `the grid's ${axis}`, 0, limits[`max_groups_${axis}`])),
    buffers: step.buffers.map((bound) => {
      if (!bound || !("area" in bound)) {
        return bound && { region: bound.argument ?? SCRATCH, offset: word(bound.offset, "an offset") };
      }
      const start = word(bound.area_start, "the start of a scratch area");
      return { region: `${SCRATCH} ${bound.area}`, offset: word(bound.offset, "an offset", start) - start };
    }),
    scalars: kernel.push.filter((field) => field.binding === undefined).map(({ name, type }, i) =>
      type === "i32" ? word(step.scalars[i], name, -WORD / 2, WORD / 2 - 1) : word(step.scalars[i], name)
    ),
    specs: kernel.specs.map(({ name }, i) => word(step.specs[i], name)),
  };
}

/** @param {Value[]} grid */
function isEmpty(grid) {
  return grid.includes(0n) && grid.every((groups) => typeof groups === "bigint" && groups >= 0n);
}

/**
 * Checks the requirements, and works out the extents and the launches.
 * @param {Instance} instance
 * @param {Variant} variant
 * @param {Inputs} inputs
 * @returns {Plan}
 */
export function follow(instance, variant, inputs) {
  const { nodes, steps, scratch_bytes } = variant.plan;
  const values = evaluate(instance, nodes, inputs);
  /** @param {number} node */
  const show = (node) => {
    const [operation, name] = nodes[node].split(" ");
    return typeof values[node] === "string" ? "?" : String(operation === "arg" ? inputs.args[name] : values[node]);
  };
  /** @type {Plan} */
  const plan = { extents: new Map(), launches: [] };
  /** @type {(region: string, node: number) => void} */
  const measure = (region, node) => {
    const bytes = bounded(values[node], `the extent of ${region}`, 0, WORD - 512);
    plan.extents.set(region, Math.max(bytes, plan.extents.get(region) ?? 0));
  };
  /** @type {LaunchStep[]} */
  const launches = [];
  for (const step of steps) {
    if (!known(values[step.when], "a condition of the plan")) continue;
    if (step.step === "launch") {
      if (!isEmpty(step.grid.map((node) => values[node]))) launches.push(step);
    } else if (step.step === "extent") {
      const declared = instance.arguments.find(({ name }) => name === step.argument);
      if (Object.hasOwn(inputs.args, step.argument) || !declared?.optional || declared.defaults) {
        measure(step.argument, step.bytes);
      }
    } else if (!known(values[step.holds], "a requirement of the plan")) {
      throw new UnsupportedError(step.values.reduce((text, node) => text.replace("{}", show(node)), step.message));
    }
  }
  measure(SCRATCH, scratch_bytes);
  for (const bound of launches.flatMap(({ buffers }) => buffers)) {
    if (bound && "area" in bound) measure(`${SCRATCH} ${bound.area}`, bound.area_bytes);
  }
  plan.launches = launches.map((step) => launchOf(variant, step, values, inputs.limits));
  return plan;
}
