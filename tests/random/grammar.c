#include "tests/random/grammar.h"

#include <stddef.h>

/* clang-format off */
const char *const integer_forms[] = {
    /* Arithmetic that wraps, and that cannot */
    "($u + $i)", "($u + $k)", "($i - $u)", "($u - $k)", "($u * $i)", "($u * $k)", "(0u - $u)",
    "($n + $n)", "($n - $n)", "((int16_t)$i * $n)", "(- $n)",
    "($u / ($u | 1u << $s))", "($u % ($u | 1u << $s))", "($i / (1 + (uint8_t)$i))", "($i % (1 + $s))",
    "((int32_t)$i / (-2 - (uint8_t)$i))", "((int32_t)$i % (-2 - $s))", "((int32_t)$i / (1 << $s % 31))",
    "quotient($i, $i)", "rest($i, $i)", "abs($n)",
    /* Bits */
    "($i & $i)", "($i & $k)", "($i | $i)", "($i | $k)", "($i ^ $i)", "($i ^ $k)", "(~$i)",
    "($u << $s)", "($i >> $s)", "($u << ($i & 31))", "($i >> ($i & 31))", "(($u >> $s) & $k)",
    "((($u & $k) + $k) >> $s)", "(((($u << $s) + $i) & $k))", "((($u & $k) | ($u << $s)) & $k)",
    "ek_count_ones($u)", "ek_leading_zeros($u)", "ek_bits((const uint8_t *)in, $u % 200, 1 + $s)",
    /* Operands that meet again, or that differ by a constant, for the algebra to work on */
    "(($u + $k) * $k)", "(($u + $k) << $s)", "($u - ($u + $k))", "(($u * $k) << $s)", "(($i ^ $k) ^ $k)",
    "(($u >> $s) << $s)", "(($u << $s) >> $s)", "(($u << $s) * $k)", "($u + (0u - $u))", "($c ? $k : $k)",
    "($e = $i, $E - ($E & (uint32_t)$k))", "($e = $i, ($E + $u) - $E)", "($e = $i, $E + ($u - $E))",
    "(($u & $k) % (1u + $s))", "(($u & $k) / (1u << $s))", "(($u & $k) * ($u & $k))", "(($u | $k) - ($u & $k))",
    /* Conversions */
    "($t)$i", "($t)$i", "$n", "$c", "(int32_t)($f * $f)", "(uint16_t)fabsf($f)", "ek_f32_to_bits($f)",
    "ek_f32_to_f16($f).bits", "(uint32_t)((uint64_t)$i * $i + $i)", "(int32_t)((int64_t)$n * $i - $i)",
    "(uint32_t)($u % sizeof(char[1 + $s]))", "(uint32_t)((uint64_t)$i << ($s + $s))",
    "(uint32_t)((uint64_t)$u * $u >> ($i & 63))", "(uint32_t)(((uint64_t)$u << 32 | $u) / ((uint64_t)$u * $u | 1) >> $s)",
    "(uint32_t)((int64_t)(int32_t)$i * $n % (3 + $s) >> $s)", "(uint8_t)((uint64_t[]){$u, ~0ull / (1 + $s)}[$u % 2] >> 8 * ($u % 8))",
    /* Bytes by other names */
    "((const packed_record *)((const char *)in + $u % 19))->word", "((const packed_record *)in)[$u % 2].halves[$u % 3]",
    "((const packed_record *)((const char *)in + $s % 19))->last", "(punned){.real = $f}.bytes[$u % 4]",
    "(packed_record){$i, $i, {$i}}.halves[$s % 2]",
    /* What the compiler predefines */
    "($u * __CHAR_BIT__)", "($i & __INT_MAX__)", "($u + __SIZEOF_LONG__ + __SIZEOF_POINTER__)", "($u << __FLT_MANT_DIG__)",
    "(__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? $i : $k)", "($i & __UINT16_MAX__)", "($u + __LINE__)",
    /* Choices, calls and side effects */
    "($c ? $i : $i)", "($c ? $i : $k)", "$h", "$h", "$h",
    "($e = $i)", "($e ^= $i)", "$e++", "--$e", "($e += $u, $E * 3u + $i)", "($e-- ? $E : $i)",
    "($e++ && ($E >>= 1))", "((uint32_t[]){$i, $i, $k})[$u % 3]", "\"random\\0text\"[$u % 12]",
    "((ek_u32x4){$u, $u, 1, $u} * $u >> $s)[$u % 4]", "((ek_u32x2){$u, $u} < (ek_u32x2){$u, 9})[$s % 2]",
    "((ek_u32x2)(ek_f32x2){$f, $f})[$u % 2]",
    NULL};

const char *const narrow_forms[] = {"(int8_t)$i", "(uint8_t)$i", "(int16_t)$i", "(uint16_t)$i", "(char)$i",
                                    "(int)($u >> 16)", "(int)($i & 15)", NULL};

const char *const condition_forms[] = {
    "($i < $i)", "($i <= $i)", "($i > $k)", "($k >= $i)", "($n < $n)", "($i % 3 == $i % 3)", "($i != $k)",
    "(($u >> $s & 1) != 0)", "(($i & 3) == 1)", "(bool)$i", "(!$i)", "(!$c)", "($c && $c)", "($c || $c)",
    "($i && $i)", "($c == $c)", "($c ^ $c)", "($c ? $c : $c)", "($g < $g)", "($f >= $f)", "($f != $f)",
    "(($u & $k) < ($u | $k))", "(($u | $k) <= ($u & $k))", "($e = $i, $E > 5 ? $E < 9 : !($E > 5))",
    "((int64_t)(int32_t)$i < $n)", "((size_t)$u >= sizeof(char[1 + $s]))", NULL};

/* Nothing here can overflow, or come near a subnormal, which a device may flush. */
const char *const float_forms[] = {
    "($f + $f)", "($f - $f)", "($f * $f)", "($f * $f + $f)", "($f * $f - $f * $f)", "(($f + $f) + ($f - $f))",
    "($f / (fabsf($f) + 0.5f))", "($f * $n)", "sqrtf(fabsf($f))", "fmaf($f, $f, $f)", "(- $f)",
    "fminf($f, $f)", "fmaxf($f, $f)", "floorf($f)", "ceilf($f)", "truncf($f)", "roundf($f)", "rintf($f)",
    "copysignf($f, (float)$n)", "(float)$i * 0x1p-24f", "(float)$n", "(float)$c", "($c ? $f : $f)",
    "($f / 4.0f)", "($f / 3.0f)", "($f * 0.1f + 1.0f)", "($f * 1.0f - 0.0f)", "(0.0f * $f + $f)",
    "(float)(uint64_t)$u * 0x1p-24f", "(float)(int64_t)$n", "((ek_f32x2){$f, $f} / 1.0f - $f)[$s % 2]",
    "ek_f16_to_f32(ek_f32_to_f16($f))", "((ek_f32x4){$f, $f, 1, $f} * $f + 0.25f)[$u % 4]", NULL};

const char *const simple_statements[] = {
    "$w = $i;", "$w = $i;", "$w = $i;", "$w += $u;", "$w -= $u;", "$w *= $u;", "$w ^= $i;", "$w &= $i;",
    "$w |= $i;", "$w >>= $i & 7;", "$w /= 1 + (uint8_t)$i;", "$w %= 1 + $s;", "$x++;", "--$x;",
    "$w = $e = $i;", "$w = ($e = $i, $E + 1u);", "$c ? (void)($w = $i) : (void)$x++;",
    "$W = $f;", "$W = bounded($g);", "$o += $u;", "$o += $u;", "$o += ek_f32_to_bits($f);",
    "{ uint32_t word = $u;$. memcpy((char *)&word + 1, (const char *)in + $u % 30, 2);$. $w = word; }",
    "{ int16_t halves[2] = {$i, $i};$. memset((char *)halves + $u % 3, $n, 2);$. $w = halves[$u % 2]; }",
    "{ uint8_t bytes[8] = {$i};$. ek_put_bits(bytes, $u % 32, $s, $u);$. $w = ek_bits(bytes, $s, 32); }",
    "{ struct { uint32_t *at; int8_t by; } next = {out + $u % 8, $i};$. *next.at++ += next.by; ++*next.at; }",
    "{ uint8_t a[261] = {$i}, b[261];$. a[$u % 9] = $i;$. memcpy(b, a, 261); b[$u % 9]++;$. $w = b[$u % 9]; }",
    "{ uint32_t at = $u % 4, was = out[at];$. ((uint8_t *)out)[$u % 16] = $i;$. $o += out[at] - was; }",
    "{ uint32_t at = $u % 4, was = out[at];$. if ($c) out[$u % 4] += $u;$. $o += out[at] - was; }",
    "{ int32_t (*const chosen_)(int32_t, int32_t) = $s % 2 ? quotient : rest; $w = chosen_($i, $i); }",
    "{ packed_record record = {$i, $i, {$i, $i}};$. uint32_t word; memcpy(&word, &record.word, 4);$. $w = word; }",
    "{ uint16_t half; memcpy(&half, ((const packed_record *)((const char *)in + $u % 19))->halves + $u % 3, 2);$. $w = half; }",
    "{ uint32_t word = $u;$. memcpy(&((packed_record *)out)[$u % 4].word, &word, sizeof word); }",
    "{ packed_record *record = (packed_record *)((char *)out + $u % 40);$. record->word += $u;$. record->last++; }",
    "{ packed_record record;$. memcpy(&record, (const char *)in + $u % 19, sizeof record);$. $w = record.word ^ record.halves[$u % 3]; }",
    "{ punned x = {.bits = $u};$. x.bytes[3] = 0x40 | (x.bytes[3] & 0x81);$. $W = x.real; }",
    NULL};

/* Of `a`, `b` and `c`, in the operations that a workgroup's size may use. */
const char *const size_forms[] = {
    "($z + $z)", "($z - $z)", "($z * $z)", "($z * $k)", "($z + $k)", "($z & $z)", "($z | $k)", "($z ^ $z)", "(~$z)",
    "($z << $s)", "($z >> $s)", "($z << ($z & 31))", "($z >> ($z & 31))", "($z / ($z | 1))", "($z % (1 + $s))",
    "(uint32_t)((int32_t)$z >> $s)", "(uint32_t)((int32_t)$z / (-2 - $s))", "(uint32_t)((int32_t)$z % (2 + $s))",
    "($z < $z ? $z : $z)", "((int32_t)$z <= (int32_t)$z ? $z : $z)", "(b ? $z / b : $z)", "($z == $z ? 1u : $z)", NULL};

const char *const compound_statements[] = {
    "if ($c) $b", "if ($c) $b", "if ($c) $b else $b", "if ($c) $b else if ($c) $b else $b", "$b",
    "for (uint32_t $v = 0; $V < $u % 4; $V++) $l", "for (int $v = 0; $V < 3; $V++) $l",
    "for (int8_t $v = (int8_t)($u % 5);$. $V > -1; $V -= 2) $l",
    "for (uint32_t $v = 0;$. $V < 3 && $c;$. $V++, $w ^= $i) $l", "for (size_t $v = 0; $V < 2; $V++) $l",
    "EK_UNROLL for (int $v = 0; $V < 3; $V++) $l",
    "{ uint8_t $v = $u % 4; while ($V--) $l }", "{ int $v = 0; do $l while (++$V < 3 && $c); }",
    "{ int $v = 0; for (;;) { if ($V++ == 3 || $c) break; $l } }", "do $l while (0);",
    "switch ($u % 5) { case 0: $a case 1: case 2: $a default: $a }",
    "switch ((int8_t)$i >> 6) { default: $a case -1: $a case 1: $a }",
    "switch ($i & 7) { case 1 ... 3: $a case 6: $a }",
    "\n#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && __SIZEOF_INT__ == 4\n$b\n#else\n$b\n#endif\n",
    "\n#if defined(__GNUC__) && __STDC_VERSION__ >= 201112L && !defined(__CHAR_UNSIGNED__)\n$b\n#else\n$b\n#endif\n",
    "\n#if BYTE_ORDER == BIG_ENDIAN || __FLT_RADIX__ != 2 || !defined(__LP64__)\n$b\n#else\n$b\n#endif\n", NULL};
/* clang-format on */
