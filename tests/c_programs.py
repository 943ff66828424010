"""Random C programs with no undefined behaviour, which clang compiles for the host and for a GPU.

To try more of them than the tests do: `python tests/c_programs.py FIRST_SEED COUNT [CLANG]`.
"""

import ctypes
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import amdgcn_tools

INTEGERS = ("u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64")
FLOATS = {"f16": "f16", "f32": "f", "f64": ""}  # with the suffix of their builtins
TYPES = (*INTEGERS, *FLOATS)
GPUS = (
    "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1100 -mwavefrontsize64", "gfx1201",
    "gfx1201 -mwavefrontsize64", "gfx1030", "gfx908", "gfx1151", "gfx1250",
)  # fmt: skip
LEVELS = ("-O2", "-O1", "-O3", "-Os", "-O0")
WORKGROUPS, WORKGROUP_SIZE = 3, 100  # the last wave of each is not full
THREADS = WORKGROUPS * WORKGROUP_SIZE
STATEMENTS = 24
FLAGS = ("-x", "c", "-w", "-fwrapv", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing")

TYPE_NAMES = """
typedef unsigned char u8; typedef signed char i8; typedef unsigned short u16; typedef short i16;
typedef unsigned u32; typedef int i32; typedef unsigned long long u64; typedef long long i64;
typedef _Float16 f16; typedef float f32; typedef double f64;
#define INLINE static inline __attribute__((always_inline))
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define SHARED static __attribute__((address_space(3), loader_uninitialized))
"""
# C leaves open which NaN an operation gives, and which zero fmin and fmax do. These hide both.
PRELUDE = """
#define FLOAT(F, U, S) \\
  INLINE U bits_##F(F a) { return a != a ? 1 : __builtin_bit_cast(U, a); } \\
  INLINE F as_##F(U a) { F b = __builtin_bit_cast(F, a); return b != b ? 1 : b; } \\
  INLINE F number_##F(F a) { return a != a ? 1 : a; } \\
  INLINE F mantissa_##F(F a) { int e; return __builtin_frexp##S(a, &e); } \\
  INLINE int exponent_##F(F a) { int e; __builtin_frexp##S(a, &e); return a - a == 0 ? e : 0; }
#define __builtin_frexph(a, e) __builtin_frexpf(a, e)
FLOAT(f16, u16, h) FLOAT(f32, u32, f) FLOAT(f64, u64, )
#ifdef __AMDGCN__
INLINE f32 to_bf16(f32 a) { return (__bf16)a; }
#else
INLINE f32 to_bf16(f32 a) {
  u32 b = __builtin_bit_cast(u32, a);
  return a != a ? a : __builtin_bit_cast(f32, (b + 0x7fff + (b >> 16 & 1)) & 0xffff0000);
}
#define __builtin_fmaf16(a, b, c) (f16)((f64)(a) * (f64)(b) + (f64)(c))
#endif
typedef struct { u8 a; u64 b; i16 c[5]; f32 d; } record;
__attribute__((noinline)) static record turn(record r, u32 n) {
  r.c[n % 5] += r.a; r.b ^= n; r.d *= 3; return r;
}
__attribute__((noinline)) static u32 swap(u32 *place, u32 a) { u32 b = *place; *place = a; return b; }
"""
LAUNCH = """
#ifdef __AMDGCN__
SHARED u32 cells[%(size)d];
KERNEL k(const u8 *restrict in, u64 *restrict out, u32 *restrict words) {
  u32 item = __builtin_amdgcn_workitem_id_x(), group = __builtin_amdgcn_workgroup_id_x();
  thread(in, out, words, (u32 *)&cells[item], group, group * %(size)d + item);
}
#else
void k(const u8 *in, u64 *out, u32 *words) {
  for (u32 id = 0, cell; id < %(threads)d; id++) thread(in, out, words, &cell, id / %(size)d, id);
}
#endif
""" % {"size": WORKGROUP_SIZE, "threads": THREADS}  # noqa: UP031

# In these, a, b and c have the result's type T, with W bits and the unsigned twin U. n is a u32.
# Factors of 24 bits come from shifts, since clang 22 drops a mask from them where the sum has 64 bits.
INTEGER_FORMS = """
a + b; a - b; a * b; a & b; a | b; a ^ b; ~a; -a; a * b + c; a + b + c; (a & b) | (~a & c); ~(a ^ b) | c
(U)a << (n & W - 1); a >> (n & W - 1); ((U)a << 3) + b; (a >> (n & 7)) & 31; (T)((U)a << 3) >> 5
b == 0 || b == (T)-1 ? a : a / b; b == 0 || b == (T)-1 ? a : a % b; a / 7; a % 10; a < 0 ? -a : a
a < b ? a : b; a < b ? b : a; a < b ? b - a : a - b; a < 3 ? 3 : a > 99 ? 99 : a; (a & 0xff00) | (b & 0xff)
__builtin_popcountll((U)a); a ? __builtin_clzll((U)a) : W; a ? __builtin_ctzll(a) : -1
__builtin_bitreverseW(a); __builtin_rotateleftW(a, n); __builtin_bswap64(a) >> 64 - W
(__int128)a * b >> W; ((u32)a >> 8) * ((u32)b >> 9) + c; (u64)(u32)a * (u32)b + c; (i64)(i32)a * (i32)b + c
__builtin_elementwise_add_sat(a, b); __builtin_elementwise_sub_sat(a, b)
__builtin_add_overflow(a, b, &c) + a; __builtin_sub_overflow(a, b, &c) + a; __builtin_mul_overflow(a, b, &c)
(u8)a * (u8)b + (u8)(a >> 7) * (u8)(b >> 7) + c; (i32)((u32)a << 8) / 256 * (i16)b
"""
# S is the suffix of a builtin.
FLOAT_FORMS = """
a + b; a - b; a * b; a / b; 1 / a; -a; a * 2; a * b + c; -__builtin_fabsS(a) * b; __builtin_sqrtS(a)
__builtin_fmaS(a, b, c); __builtin_fmaS(-a, b, (T)1.75); __builtin_fmaS(a, b, -(T)(a * b))
__builtin_floorS(a); __builtin_ceilS(a); __builtin_truncS(a); __builtin_rintS(a); __builtin_roundS(a)
__builtin_fminS(a, b) + 0; __builtin_fmaxS(__builtin_fmaxS(a, b), c) + 0
__builtin_fminS(__builtin_fmaxS(a, 0), 1) + 0; __builtin_fminS(__builtin_fmaxS(a + b, -2), 4) + 0
__builtin_copysignS(a, number_T(b)); __builtin_ldexpS(a, (i8)n); __builtin_ldexpS(a, n); mantissa_T(a)
exponent_T(a); as_T(bits_T(a) ^ n); __builtin_isinf(a) ? b : c; __builtin_isnormal(a) ? b : c
__builtin_isfpclass(a, 0x190) ? b : c; to_bf16(a); __builtin_fmaf(a, b, c); a < b ? a : b
"""
# For vectors of two or four, which become packed instructions.
VECTOR_FORMS = "a + b; a - b.yxyx; a * b + c; a.yyxw * b; -a * b.wzyx"
INTEGER_VECTOR_FORMS = """
a << (b & (T)(W - 1)); a >> (b & (T)(W - 1)); __builtin_elementwise_min(a, b); __builtin_elementwise_max(a, b)
__builtin_elementwise_add_sat(a, b); __builtin_elementwise_sub_sat(a, b); a.wxzy ^ b
"""


def forms(text):
    return [form.strip() for line in text.strip().splitlines() for form in line.split(";")]


def width(kind):
    return int(kind[1:])


def bits_of(kind, value):
    return f"bits_{kind}({value})" if kind in FLOATS else f"(u{width(kind)})({value})"


def spelt(form, kind):
    suffix = FLOATS.get(kind, "")
    for letter, text in {"S": suffix, "T": kind, "U": f"u{width(kind)}", "W": str(width(kind))}.items():
        form = form.replace(letter, text)
    return form


class Writer:
    """Each type has three variables that differ between lanes, and two that a workgroup shares."""

    def __init__(self, seed):
        self.draw = random.Random(seed)
        self.functions, self.is_uniform, self.is_in_function = [], False, False

    def variable(self, kind):
        if self.is_in_function:
            return self.converted(self.draw.choice("pq"), "i64", kind)
        return f"{kind}_{self.draw.randrange(3 * self.is_uniform, 5)}"

    def constant(self, kind):
        if kind in FLOATS:
            return f"({kind}){self.draw.choice([0.0, -0.0, 0.5, -1.0, 4.0, 0.1, 3.25, 1e-6, 6e4, -1e30])}"
        choices = [0, 1, -1, 17, 64, 65, -17, 255, 2**31, -(2**31), 2**32 - 1, self.draw.getrandbits(63)]
        return f"({kind}){self.draw.choice(choices)}ll"

    def converted(self, value, source, kind):
        if source in FLOATS and kind not in FLOATS:
            low, high = (-1, 2 ** width(kind)) if kind[0] == "u" else (-(top := 2 ** (width(kind) - 1)), top)
            return f"({{ {source} x = {value}; x > {low}.0 && x < {high}.0 ? ({kind})x : ({kind})7; }})"
        return f"({kind})({value})"

    def condition(self, depth):
        kind, relation = self.draw.choice(TYPES), self.draw.choice(["<", "<=", ">", ">=", "==", "!="])
        test = (
            f"{self.draw.choice(['', '!'])}({self.value(kind, depth)} {relation} {self.value(kind, depth)})"
        )
        joint = self.draw.choice(["", "", "", "&&", "||", "^"])
        return f"({test} {joint} {self.condition(0)})" if joint else test

    def applied(self, form, kind, depth, declared=None):
        """The sources get other names first, as they may use `a` themselves."""
        count, own = 4 if declared else 1, declared or kind
        values = ["{" + ", ".join(self.value(kind, depth) for _ in range(count)) + "}" for _ in "abc"]
        sources = f"{own} x = {values[0]}, y = {values[1]}, z = {values[2]}; u32 n = {self.value('u32', 0)};"
        return f"({{ {sources} {own} a = x, b = y, c = z; ({own})({spelt(form, kind)}); }})"

    def vector(self, kind):
        choices = forms(VECTOR_FORMS) + ([] if kind in FLOATS else forms(INTEGER_VECTOR_FORMS))
        vector = self.applied(self.draw.choice(choices), kind, 0, f"{kind}x4")
        return f"({{ {kind}x4 w = {vector}; ({kind})(({kind})(w.x - w.y) + ({kind})(w.z - w.w)); }})"

    def value(self, kind, depth):
        draw = self.draw
        if depth <= 0:
            return self.constant(kind) if draw.random() < 0.15 else self.variable(kind)
        match draw.choices(["form", "cast", "choice", "vector", "table", "leaf"], [14, 4, 1, 1, 1, 2])[0]:
            case "form":
                form = draw.choice(forms(FLOAT_FORMS if kind in FLOATS else INTEGER_FORMS))
                return self.applied(form, kind, depth - 1)
            case "cast":
                source = draw.choice(TYPES)
                return self.converted(self.value(source, depth - 1), source, kind)
            case "choice":
                return (
                    f"({self.condition(0)} ? {self.value(kind, depth - 1)} : {self.value(kind, depth - 1)})"
                )
            case "vector":
                return self.vector(kind)
            case "table":
                return f"table_{kind}[{self.value('u32', depth - 1)} % 11]"
        return self.variable(kind)

    def function(self):
        """It calls itself up to three times."""
        name, self.is_in_function = f"function{len(self.functions)}", True
        first, second = self.value("i64", 2), self.value("i64", 1)
        self.is_in_function = False
        self.functions.append(
            f"__attribute__((noinline)) static i64 {name}(i64 p, i64 q, u32 depth) {{\n"
            f"  if (depth) q = {name}(q, {second}, depth - 1) * 3 ^ p;\n  return {first};\n}}"
        )
        return name

    def control(self, target, kind, depth):
        draw, number = self.draw, self.value("u32", 1)
        shape = draw.choice(
            ["if", "if", "for", "while", "switch", "call", "pointer", "array", "record", "flat"]
        )
        if shape in ("call", "pointer"):
            callee = self.function()
            if shape == "pointer":
                callee = f"({{ static __typeof__(&{callee}) const each[] = {{{callee}, {self.function()}}}; "
                callee += f"each[{self.value('u32', 0)} & 1]; }})"
            return f"{target} = {callee}({self.value('i64', 1)}, {self.value('i64', 0)}, {number} & 3);"
        if shape == "array":
            size = draw.choice([4, 8, 16, 37])
            return (
                f"{{ {kind} own[{size}]; "
                f"for (u32 i = 0; i < {size}; i++) own[i] = {self.variable(kind)} + i; "
                f"own[{number} % {size}] = {self.value(kind, 1)}; "
                f"{target} = own[{self.value('u32', 0)} % {size}]; }}"
            )
        if shape == "record":
            return (
                f"{{ record r = {{u8_0, u64_1, {{i16_0, i16_3}}, f32_0}}; r = turn(r, {number}); "
                f"u64_1 = r.b + r.c[u32_1 % 5]; f32_0 = r.d; }}"
            )
        if shape == "flat":
            return (
                f"{{ u32 own = 5, *places[] = {{&own, cell, words + id}}; "
                f"u32_0 += swap(places[{number} % 3], u32_1); u32_2 ^= own + *cell; }}"
            )
        first, second = self.statement(depth - 1), self.statement(depth - 1)
        leave = f"if ({self.condition(0)}) {draw.choice(['break', 'continue'])};"
        return {
            "if": f"if ({self.condition(1)}) {{ {first} }} else {{ {second} }}",
            "for": f"for (u32 i = {number} % 6; i; i--) {{ {first} {leave} u32_0 += i; {second} }}",
            "while": f"{{ u32 i = 0; do {{ {first} {leave} {second} }} while (++i < 4); u16_1 += i; }}",
            "switch": f"switch ({number} % 7) {{ case 0: {first} case 2: case 5: u8_0++; break; "
            f"case 3: i64_2 = ~i64_2; break; default: {second} }}",
        }[shape]

    def statement(self, depth, kind=None, place=None):
        kind = kind or self.draw.choice(TYPES)
        place = self.draw.randrange(3) if place is None else place
        self.is_uniform = self.draw.random() < 0.3
        if depth and self.draw.random() < 0.25:
            return self.control(f"{kind}_{place}", kind, depth)
        return f"{kind}_{place} = {self.value(kind, self.draw.randint(1, 2))};"

    def load(self, kind, place):
        index = f"{self.draw.randrange(THREADS)} + {'id' if place < 3 else 'group'}"
        return f"{kind}_{place} = ((const {kind} *)(in + {TYPES.index(kind) * 16 * THREADS}))[{index}];"

    def program(self):
        lines = [f"{kind} {self.load(kind, place)}" for kind in TYPES for place in range(5)]
        for row in range(STATEMENTS):
            kind, place = self.draw.choice(TYPES), self.draw.randrange(3)
            lines += [self.statement(2, kind, place)]
            lines += [f"out[{row * THREADS} + id] = {bits_of(kind, f'{kind}_{place}')}; // row {row}"]
            lines += [self.load(kind, place)] * self.draw.randrange(2)  # or all would soon be 0 or NaN
        for row, kind in enumerate(TYPES, STATEMENTS):  # stores of every width
            for place in range(3 if width(kind) <= 16 else 1):
                own = f"((u{width(kind)} *)&out[{row * THREADS} + id])[{place}]"
                lines += [f"{own} = {bits_of(kind, f'{kind}_{place}')};"]
        tables = [
            f"static const {kind} table_{kind}[] = {{{', '.join(self.constant(kind) for _ in range(11))}}};"
            for kind in TYPES
        ]
        head = "INLINE void thread(const u8 *in, u64 *out, u32 *words, u32 *cell, u32 group, u32 id) {"
        tables += [f"typedef {kind} {kind}x4 __attribute__((ext_vector_type(4)));" for kind in TYPES]
        parts = [TYPE_NAMES, PRELUDE, *tables, *self.functions, head, "*cell = id;", *lines, "}", LAUNCH]
        return "\n".join(parts)


def inputs(seed):
    """For each type: ordinary values, any bit patterns, and the extremes."""
    draw, rows = np.random.default_rng(seed), []
    for kind in TYPES:
        dtype, count = np.dtype(f"{kind[0]}{width(kind) // 8}"), 16 * THREADS * 8 // width(kind)
        patterns = np.frombuffer(draw.bytes(16 * THREADS), dtype)
        if kind in FLOATS:
            own = np.finfo(dtype)
            tiny, least = own.tiny, own.smallest_subnormal
            edges = [
                0,
                1,
                0.5,
                1.5,
                2.5,
                np.inf,
                np.nan,
                own.max,
                own.max / 3,
                tiny,
                tiny / 3,
                least,
                3 * least,
            ]
            extremes = draw.choice(np.array(edges + [-each for each in edges], dtype), count)
            ordinary = (draw.standard_normal(count) * 4.0 ** draw.integers(-2, 6, count)).astype(dtype)
            patterns = np.where(np.isnan(patterns), dtype.type(np.nan), patterns)
        else:
            own = np.iinfo(dtype)
            extremes = draw.choice(np.array([0, 1, 2, own.min, own.max, own.max // 2 + 1], dtype), count)
            ordinary = patterns >> draw.integers(0, width(kind), count).astype(dtype)
        rows.append(np.choose(draw.choice(3, count, p=[0.5, 0.3, 0.2]), [ordinary, patterns, extremes]))
    return np.concatenate([each.view(np.uint8) for each in rows])


def compiled(clang, source, gpu, *flags, is_linked=False):
    """The kernel `k` of a C file, from its assembly or from its code object."""
    output = source.with_suffix(".hsaco" if is_linked else ".s")
    target = ["--target=amdgcn-amd-amdhsa", "-nogpulib", *f"-mcpu={gpu}".split()]
    form = ["-fuse-ld=lld"] if is_linked else ["-S"]
    subprocess.run([clang, *FLAGS, *target, *flags, *form, source, "-o", output], check=True)
    return next(each for each in amdgcn_tools.load(output) if each.name == "k")


class Case(NamedTuple):
    seed: int
    gpu: str
    level: str
    is_linked: bool

    @classmethod
    def of(cls, seed):
        return cls(seed, GPUS[seed % len(GPUS)], LEVELS[seed % len(LEVELS)], seed % 3 == 0)


def results(case, clang, folder):
    """What the emulator and what the host write: a row for each statement, and a column for each thread."""
    source, library = folder / f"program{case.seed}.c", folder / f"program{case.seed}.so"
    source.write_text(Writer(case.seed).program())
    for_host = ["-O0", "-shared", "-fPIC", "-Xclang", "-ffloat16-excess-precision=none"]
    subprocess.run([clang, *FLAGS, *for_host, source, "-lm", "-o", library], check=True)
    data, shape = inputs(case.seed), (STATEMENTS + len(TYPES), THREADS)
    found, expected = ((np.zeros(shape, np.uint64), np.arange(THREADS, dtype=np.uint32)) for _ in range(2))
    ctypes.CDLL(str(library)).k(*(ctypes.c_void_p(each.ctypes.data) for each in (data, *expected)))
    # At -O0, clang 22 copies some words as halves where registers have named halves.
    flags = ["-Xclang", "-target-feature", "-Xclang", "-real-true16"] * (case.level == "-O0")
    kernel = compiled(clang, source, case.gpu, case.level, *flags, is_linked=case.is_linked)
    kernel.run(data, *found, grid=WORKGROUPS, workgroup_size=WORKGROUP_SIZE)
    return np.vstack(found), np.vstack(expected)


def main(first_seed, count, clang="clang-22"):
    folder = Path(tempfile.mkdtemp())
    for case in map(Case.of, range(int(first_seed), int(first_seed) + int(count))):
        try:
            found, expected = results(case, clang, folder)
        except (amdgcn_tools.AmdgcnError, subprocess.CalledProcessError) as error:
            print(case, error, flush=True)
            continue
        if len(wrong := np.argwhere(found != expected)):
            place = tuple(wrong[0].tolist())
            print(
                case,
                len(wrong),
                f"differ; {place} is {found[place]:#x}, not {expected[place]:#x}",
                flush=True,
            )
    print("The programs are in", folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
