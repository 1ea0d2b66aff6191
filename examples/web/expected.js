// What the kernels should give, in plain JavaScript that owes nothing to the compiler.

export const HEAD_DIM = 128;

// A block of tbq3_0 is a binary16 scale and 32 codes of 3 bits, in a basis of random signs and a Hadamard matrix.
const BLOCK_VALUES = 32;
const BLOCK_BYTES = 14;
const LEVELS = [-2.1519456, -1.3439093, -0.7560053, -0.2450942, 0.2450942, 0.7560053, 1.3439093, 2.1519456];
const SIGNS = "+-++-+--++-+--+--++-+--++-+--+-+";

/** @param {number} bits Of a finite binary16 number. */
function widen(bits) {
  const exponent = bits >> 10 & 31, fraction = (bits & 1023) / 1024;
  return (bits >> 15 ? -1 : 1) * (exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
}

/**
 * In place, and not normalised.
 * @param {Float64Array} x
 */
function hadamard(x) {
  for (let bit = 1; bit < x.length; bit *= 2) {
    for (let i = 0; i < x.length; i++) {
      if (!(i & bit)) [x[i], x[i + bit]] = [x[i] + x[i + bit], x[i] - x[i + bit]];
    }
  }
}

/** @param {Uint8Array} bytes Blocks of tbq3_0. */
export function decode(bytes) {
  const values = new Float64Array(Math.floor(bytes.length / BLOCK_BYTES) * BLOCK_VALUES);
  for (let block = 0; block * BLOCK_VALUES < values.length; block++) {
    const x = values.subarray(block * BLOCK_VALUES, (block + 1) * BLOCK_VALUES);
    /** @param {number} at */
    const short = (at) => bytes[block * BLOCK_BYTES + at] | bytes[block * BLOCK_BYTES + at + 1] << 8;
    for (let i = 0; i < BLOCK_VALUES; i++) x[i] = LEVELS[short(2 + (3 * i >> 3)) >> (3 * i & 7) & 7];
    hadamard(x);
    const scale = widen(short(0)) / Math.sqrt(BLOCK_VALUES);
    for (let i = 0; i < BLOCK_VALUES; i++) x[i] *= SIGNS[i] === "+" ? scale : -scale;
  }
  return values;
}

/**
 * @param {ArrayLike<number>} q [heads][HEAD_DIM]
 * @param {ArrayLike<number>} k [KV heads][tokens][HEAD_DIM], as is v
 * @param {ArrayLike<number>} v
 * @param {{ n_heads: number, n_kv_heads: number, n_tokens: number, scale: number }} shape
 */
export function attention(q, k, v, { n_heads, n_kv_heads, n_tokens, scale }) {
  const out = new Float64Array(n_heads * HEAD_DIM);
  for (let head = 0; head < n_heads; head++) {
    const row = head * HEAD_DIM, first = Math.floor(head * n_kv_heads / n_heads) * n_tokens * HEAD_DIM;
    const logits = Float64Array.from({ length: n_tokens }, (_, token) => {
      let sum = 0;
      for (let i = 0; i < HEAD_DIM; i++) sum += q[row + i] * k[first + token * HEAD_DIM + i];
      return scale * sum;
    });
    const largest = logits.reduce((a, b) => Math.max(a, b));
    const weights = logits.map((logit) => Math.exp(logit - largest));
    const total = weights.reduce((a, b) => a + b);
    weights.forEach((weight, token) => {
      for (let i = 0; i < HEAD_DIM; i++) out[row + i] += weight / total * v[first + token * HEAD_DIM + i];
    });
  }
  return out;
}

/**
 * The largest difference, over the largest expected magnitude. It is NaN if any value is.
 * @param {ArrayLike<number>} actual
 * @param {Float64Array} expected
 */
export function relativeError(actual, expected) {
  const worst = expected.reduce((most, x, i) => Math.max(most, Math.abs(actual[i] - x)), 0);
  return worst / expected.reduce((most, x) => Math.max(most, Math.abs(x)), 0);
}
