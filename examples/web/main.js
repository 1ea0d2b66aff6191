// Runs attention from the committed bundle, and shows its error and its time.

import { Bundle, createBuffer, read } from "../../web/ekgen.js";
import { attention, decode, HEAD_DIM, relativeError } from "./expected.js";

const TOLERANCE = 1e-5;
/** A batch this long hides what submitting and waiting cost. */
const BATCH_MILLISECONDS = 100;

const form = document.forms[0];
const status = /** @type {HTMLElement} */ (document.getElementById("status"));
const results = /** @type {HTMLElement} */ (document.getElementById("results"));

/** @param {number} length */
function normalValues(length) {
  const draw = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
  return Float32Array.from({ length }, draw);
}

async function open() {
  const adapter = await navigator.gpu?.requestAdapter();
  if (!adapter) throw new Error("this browser has no WebGPU device; the page must come from https or localhost");
  const device = await adapter.requestDevice();
  const bundle = await Bundle.load(device, "../../generated/wgsl");
  return { device, bundle, name: `${adapter.info.vendor} ${adapter.info.architecture}` };
}

/**
 * @param {GPUDevice} device
 * @param {Bundle} bundle
 * @param {number} count Of random rows.
 */
async function randomCache(device, bundle, count) {
  const shape = { row_length: HEAD_DIM, n_rows: count, n_indices: count };
  const values = createBuffer(device, normalValues(count * HEAD_DIM));
  const rows = createBuffer(device, bundle.extents("set_rows_tbq3_0", shape).rows);
  const call = await bundle.prepare("set_rows_tbq3_0", { values, rows, ...shape });
  call.launch();
  call.destroy();
  values.destroy();
  return rows;
}

/**
 * The milliseconds that one of many calls takes.
 * @param {GPUDevice} device
 * @param {import("../../web/ekgen.js").Call} call
 */
async function time(device, call) {
  for (let count = 1;; count *= 4) {
    const encoder = device.createCommandEncoder(), pass = encoder.beginComputePass();
    for (let i = 0; i < count; i++) call.encode(pass);
    pass.end();
    const commands = encoder.finish(), start = performance.now();
    device.queue.submit([commands]);
    await device.queue.onSubmittedWorkDone();
    const elapsed = performance.now() - start;
    if (elapsed >= BATCH_MILLISECONDS) return elapsed / count;
  }
}

/**
 * @param {GPUDevice} device
 * @param {Bundle} bundle
 * @param {{ n_heads: number, n_kv_heads: number, n_tokens: number, scale: number }} shape
 */
async function measure(device, bundle, shape) {
  const instance = "attention_tbq3_0_tbq3_0_d128";
  const out = createBuffer(device, bundle.extents(instance, shape).out);
  const queries = normalValues(shape.n_heads * HEAD_DIM), q = createBuffer(device, queries);
  const k = await randomCache(device, bundle, shape.n_kv_heads * shape.n_tokens);
  const v = await randomCache(device, bundle, shape.n_kv_heads * shape.n_tokens);
  const call = await bundle.prepare(instance, { q, k, v, out, ...shape });
  call.launch();

  const [keys, values, output] = await Promise.all([k, v, out].map((buffer) => read(device, buffer)));
  const expected = attention(queries, decode(new Uint8Array(keys)), decode(new Uint8Array(values)), shape);
  const error = relativeError(new Float32Array(output), expected), milliseconds = await time(device, call);
  for (const each of [call, q, k, v, out]) each.destroy();
  return { error, milliseconds, bytes: keys.byteLength + values.byteLength };
}

/**
 * @param {"running" | "passed" | "failed"} state
 * @param {string} message
 * @param {Record<string, string>} [figures]
 */
function show(state, message, figures = {}) {
  /** @type {(tag: string, textContent: string) => HTMLElement} */
  const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  status.dataset.state = state;
  status.textContent = message;
  results.replaceChildren(
    ...Object.entries(figures).flatMap(([key, text]) => [element("dt", key), element("dd", text)]),
  );
  for (const control of form.elements) control.toggleAttribute("disabled", state === "running");
}

const opened = open();

async function run() {
  const [n_heads, n_kv_heads, n_tokens] = [...new FormData(form).values()].map(Number);
  show("running", "Compiling and running…");
  try {
    const { device, bundle, name } = await opened;
    const shape = { n_heads, n_kv_heads, n_tokens, scale: HEAD_DIM ** -0.5 };
    const { error, milliseconds, bytes } = await measure(device, bundle, shape);
    const passed = error <= TOLERANCE;
    show(passed ? "passed" : "failed", passed ? "Passed" : "Failed: the output is not the expected one", {
      Device: name,
      Cache: `${(bytes / 1024).toFixed(0)} KiB of keys and values, in heads of ${HEAD_DIM}`,
      Error: `${error.toExponential(1)} of the largest output; the limit is ${TOLERANCE.toExponential(0)}`,
      Time: `${milliseconds.toPrecision(3)} ms a call`,
    });
  } catch (error) {
    show("failed", `Failed: ${error instanceof Error ? error.message : error}`);
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});
run();
