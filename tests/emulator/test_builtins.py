"""clang's builtins give what their documents say. So clang picks the instructions and their modifiers."""

import re

import ml_dtypes
import numpy as np
import pytest
from c_programs import TYPE_NAMES, compiled

from support import llvm_tool

THREADS, WORDS = 128, 32
GPUS = ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1100 -mwavefrontsize64", "gfx1201", "gfx1250"]
ID = np.arange(THREADS)
KERNEL = """
#define VECTOR(T, N) T __attribute__((ext_vector_type(N)))
#define IN(T, word) (*(const T *)(in + id * 64 + word))
#define OUT(row, ...) \\
  {{ __auto_type own = __VA_ARGS__; __builtin_memcpy(out + (row * 128 + id) * 32, &own, sizeof own); }}
#define SYNC __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"), __builtin_amdgcn_s_barrier(), \\
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup")
typedef __bf16 bf16;
SHARED u64 cells[64];
KERNEL k(const u32 *restrict in, u32 *restrict out, u64 *memory) {{
  u32 id = __builtin_amdgcn_workitem_id_x(), x = IN(u32, 0), y = IN(u32, 1);
  {body}
}}
"""


@pytest.fixture
def evaluate(tmp_path):
    """The words of each expression in each thread. `$name` is a builtin of AMD's."""

    def run(gpu, expressions, data, *flags, memory=None):
        body = "\n".join(f"OUT({row}, {each})" for row, each in enumerate(expressions))
        source = tmp_path / "k.c"
        text = KERNEL.format(body=body.replace("$", "__builtin_amdgcn_"))
        source.write_text(TYPE_NAMES + text)
        kernel = compiled(llvm_tool("clang"), source, gpu, "-O2", "-flax-vector-conversions=all", *flags)
        out = np.zeros((len(expressions), THREADS, WORDS), np.uint32)
        memory = np.zeros(1) if memory is None else memory
        kernel.run(data, out, memory, grid=1, workgroup_size=THREADS)
        return dict(zip(expressions, out, strict=True))

    return run


def random_words(seed=0):
    return np.random.default_rng(seed).integers(0, 2**32, (THREADS, 64), np.uint32)


def wave_size(gpu):
    return 64 if gpu.startswith("gfx9") or "64" in gpu else 32


def moves(gpu, x, y):
    size, column = wave_size(gpu), ID % 16
    lane, waves = ID % size, lambda values: values.reshape(-1, size)
    first, odd = ID - lane, (x & 1).astype(bool)
    reach = 32 if gpu.startswith("gfx11") else size

    def dpp(control, rows=15, banks=15, zero=0):
        return f"$update_dpp(y, x, {control}, {rows}, {banks}, {zero})"

    cases = {
        "$readfirstlane(x)": x[first],
        "$readlane(x, 19)": x[first + 19],
        "x & 1 ? $readfirstlane(y) : 0": odd * y[first + waves(odd).argmax(axis=1).repeat(size)],
        "$mbcnt_hi(-1, $mbcnt_lo(-1, 0))": lane,
        f"__builtin_popcountll($ballot_w{size}(x & 1))": waves(odd).sum(axis=1).repeat(size),
        "$ds_bpermute(y << 2, x)": x[ID - ID % reach + y % reach],
        "$ds_permute((id ^ 5) << 2, x)": x[ID ^ 5],
        "$ds_swizzle(x, 0x1f | 6 << 10)": x[ID ^ 6],
        "$ds_swizzle(x, 0x18 | 3 << 5)": x[ID & ~7 | 3],
        "$ds_swizzle(x, 0x801b)": x[ID ^ 3],
        dpp(0xB1): x[ID ^ 1],
        dpp(0x103): np.where(column < 13, np.roll(x, -3), y),
        dpp(0x112, zero=1): np.where(column >= 2, np.roll(x, 2), 0),
        dpp(0x125, rows=5, banks=6): np.where(
            (ID // 16 % 2 == 0) & np.isin(column // 4, (1, 2)), x[ID - column + (column - 5) % 16], y
        ),
        dpp(0x140): x[ID ^ 15],
        dpp(0x141): x[ID ^ 7],
        dpp(0x157): x[ID - column + 7],
        "y - $update_dpp(0, x, 0x111, 15, 15, 1)": y - np.where(column >= 1, np.roll(x, 1), 0),
        f"x & 1 ? {dpp(0xB1)} : 0": odd * np.where(odd[ID ^ 1], x[ID ^ 1], y),
        "$wave_reduce_max_u32(x, 1)": waves(x).max(axis=1).repeat(size),
        "({ cells[id / 2] = id / 2 * 3; SYNC; (u32)cells[y & 63]; })": y % 64 * 3,
    }
    if gpu.startswith("gfx9"):
        cases[dpp(0x138)] = np.where(lane, np.roll(x, 1), y)
        cases[dpp(0x142, rows=10)] = np.where(ID // 16 % 2, x[ID - column - 1], y)
        cases[dpp(0x143, rows=12)] = np.where(lane >= 32, x[first + 31], y)
    else:
        cases["$permlanex16(x, x, 0x76543210, 0xfedcba98, 0, 0)"] = x[ID ^ 16]
        cases["$permlane16(x, x, 0x89abcdef, 0x01234567, 0, 0)"] = x[ID ^ 15]
        cases[f"$mov_dpp8(x, {0o01234567})"] = x[ID ^ 7]
        cases[dpp(0x169)] = x[ID ^ 9]
    if gpu in ("gfx950", "gfx1250"):
        cases["$permlane16_swap(x, y, 0, 0)[0]"] = np.where(ID & 16, y[ID ^ 16], x)
        cases["$permlane16_swap(x, y, 0, 0)[1]"] = np.where(ID & 16, y, x[ID ^ 16])
    if gpu == "gfx1250":
        cases["$permlane_bcast(x, 3, 8)"] = x[ID & ~7 | 3]
        cases["$permlane_up(x, 3, 8)"] = x[np.where(ID % 8 < 3, ID, ID - 3)]
        cases["$permlane_down(x, 3, 8)"] = x[np.where(ID % 8 < 5, ID + 3, ID)]
        cases["$permlane_xor(x, 21, 32)"] = x[ID ^ 21]
    return cases


@pytest.mark.parametrize("gpu", GPUS)
def test_moves_between_lanes(evaluate, gpu):
    data = random_words()
    cases = moves(gpu, data[:, 0], data[:, 1])
    for expression, words in evaluate(gpu, list(cases), data).items():
        assert (words[:, 0] == cases[expression]).all(), expression


ATOMICS = {
    "add": np.add, "sub": np.subtract, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
    "min": np.minimum, "max": np.maximum,
}  # fmt: skip
ATOMIC_CASES = [
    *((verb, kind) for verb in ATOMICS for kind in ("i32", "u32", "i64", "u64")),
    *((verb, kind) for verb in ("add", "min", "max") for kind in ("f32", "f64")),
    ("add", "f16"), ("add", "u8"), ("max", "i16"),
]  # fmt: skip


@pytest.mark.parametrize(("gpu", "strategy"), [*zip(GPUS, ["DPP", "None", "Iterative"] * 3, strict=False)])
@pytest.mark.parametrize("place", ["memory", "cells"])
def test_atomics_all_count_and_each_finds_its_own_old_value(evaluate, gpu, strategy, place):
    """With a strategy, LLVM first combines a wave's values, by a scan over its lanes."""
    data, memory = random_words(), np.zeros(64, np.uint64)
    values = {verb: np.int64(data[:, 0] % 16) - (3 if verb != "add" else -1) for verb in ATOMICS}
    space = "__attribute__((address_space(3)))" * (place == "cells")
    calls = [
        f"__scoped_atomic_fetch_{verb}(({space} {kind} *)&{place}[{row}], "
        f"({kind})((i32)(x % 16) {'+ 1' if verb == 'add' else '- 3'}), 0, __MEMORY_SCOPE_DEVICE)"
        for row, (verb, kind) in enumerate(ATOMIC_CASES)
    ]
    expressions = [
        "({ if (id < 64) cells[id] = 0; SYNC; 0; })",
        *calls,
        f"({{ SYNC; {place}[id % 64]; }})",
    ]
    flags = "-munsafe-fp-atomics", "-mllvm", f"-amdgpu-atomic-optimizer-strategy={strategy}"
    found = evaluate(gpu, expressions, data, *flags, memory=memory)
    for row, (verb, kind) in enumerate(ATOMIC_CASES):
        dtype = np.dtype(f"{kind[0]}{int(kind[1:]) // 8}")
        own, olds = values[verb].astype(dtype), found[calls[row]].view(dtype)[:, 0]
        final = found[expressions[-1]].view(dtype)[row, 0]
        # In whatever order they ran, what one leaves is what the next finds.
        assert sorted([0, *ATOMICS[verb](olds, own)]) == sorted([*olds, final]), calls[row]
        assert final == ATOMICS[verb].reduce(own, initial=0, dtype=dtype)


SMALL = {
    "fp8": ml_dtypes.float8_e4m3fn, "bf8": ml_dtypes.float8_e5m2, "fp6": ml_dtypes.float6_e2m3fn,
    "bf6": ml_dtypes.float6_e3m2fn, "fp4": ml_dtypes.float4_e2m1fn,
}  # fmt: skip
FNUZ = {"fp8": ml_dtypes.float8_e4m3fnuz, "bf8": ml_dtypes.float8_e5m2fnuz}
WIDE = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}


def fields(words, kind):
    bits = int(kind[-1])
    digits = np.unpackbits(np.ascontiguousarray(words[:, :6]).view(np.uint8), axis=1, bitorder="little")
    return (digits.reshape(THREADS, -1, bits) << np.arange(bits, dtype=np.uint8)).sum(axis=2, dtype=np.uint8)


def values_of(codes, kind, gpu):
    return codes.view((FNUZ if gpu == "gfx942" else SMALL)[kind]).astype(np.float32)


# Each call has the first of the source's elements that it converts, and the first of the result's.
WIDENINGS = {
    "gfx942": {f"$cvt_f32_fp8(x, {at})": (at, 0) for at in range(4)} | {"$cvt_pk_f32_bf8(x, 1)": (2, 0)},
    "gfx1201": {f"$cvt_f32_bf8(x, {at})": (at, 0) for at in range(4)} | {"$cvt_pk_f32_fp8(x, 1)": (2, 0)},
    "gfx950": {
        **{f"$cvt_scalef32_f32_fp8(x, 4, {at})": (at, 0) for at in range(4)},
        **{
            f"$cvt_scalef32_f16_bf8((VECTOR(f16, 2))0, x, 4, {at}, {at & 1})": (at, at & 1) for at in range(4)
        },
        **{f"$cvt_scalef32_pk_bf16_fp4(x, 4, {at})": (2 * at, 0) for at in range(4)},
        "$cvt_scalef32_pk_f16_fp8(x, 4, 1)": (2, 0),
        "$cvt_scalef32_pk32_f32_fp6(IN(VECTOR(u32, 6), 0), 4)": (0, 0),
        "$cvt_scalef32_pk32_bf16_bf6(IN(VECTOR(u32, 6), 0), 4)": (0, 0),
    },
    "gfx1250": {
        **{f"$cvt_f16_fp8(x, {at})": (at, 0) for at in range(4)},
        "$cvt_pk_f16_bf8(x >> 16)": (2, 0),
        "$cvt_scale_pk8_f32_fp8(IN(VECTOR(u32, 2), 0), 0x7f817f7f, 2)": (0, 0),
        "$cvt_scale_pk8_bf16_fp4(x, 0x7f7f8181, 0)": (0, 0),
        "$cvt_scale_pk16_f16_fp6(IN(VECTOR(u32, 3), 0), 0x81817f7f, 2)": (0, 0),
    },
}


def parsed(call):
    """The count, the result's kind, the source's kind, and the scale, which is always 4 here."""
    found = re.match(r"\$cvt\w*?(?:_(?:2x)?(pk\d*))?_([a-z]+\d+)_([a-z]+\d+)\(", call)
    count = 32 if "2xpk" in call else 1 if found[1] is None else int(found[1][2:] or 2)
    return count, found[2], found[3], 4 if "scale" in call else 1


@pytest.mark.parametrize("gpu", WIDENINGS)
def test_small_floats_are_widened(evaluate, gpu):
    data = random_words()
    for call, words in evaluate(gpu, list(WIDENINGS[gpu]), data).items():
        (count, result, source, scale), (first, place) = parsed(call), WIDENINGS[gpu][call]
        with np.errstate(all="ignore"):
            expected = values_of(fields(data, source), source, gpu)[:, first : first + count] * scale
            expected = expected.astype(WIDE[result]).astype(np.float32)
        found = words.view(WIDE[result])[:, place : place + count].astype(np.float32)
        np.testing.assert_array_equal(found, expected, call)


# Each call has the first of the result's elements that it writes. @ is the source, and y the random word.
NARROWINGS = {
    "gfx942": {
        "$cvt_pk_fp8_f32(@.x, @.y, 0, 1)": 2,
        **{f"$cvt_sr_bf8_f32(@, y, 0, {at})": at for at in range(4)},
    },
    "gfx1201": {
        "$cvt_pk_bf8_f32(@.x, @.y, 0, 1)": 2,
        **{f"$cvt_sr_fp8_f32(@, y, 0, {at})": at for at in range(4)},
    },
    "gfx950": {
        "$cvt_scalef32_pk_fp8_f32((VECTOR(i16, 2))0, @.x, @.y, 4, 1)": 2,
        "$cvt_scalef32_pk_bf8_bf16((VECTOR(i16, 2))0, @, 4, 1)": 2,
        **{f"$cvt_scalef32_pk_fp4_f32(0, @.x, @.y, 4, {at})": 2 * at for at in range(4)},
        **{f"$cvt_scalef32_pk_fp4_f16(0, @, 4, {at})": 2 * at for at in range(4)},
        **{f"$cvt_scalef32_sr_fp8_f16(0, @, y, 4, {at})": at for at in range(4)},
        **{f"$cvt_scalef32_sr_pk_fp4_f32(0, @, y, 4, {at})": 2 * at for at in range(4)},
        "$cvt_scalef32_2xpk16_fp6_f32(@.even, @.odd, 4)": 0,
        "$cvt_scalef32_pk32_bf6_f16(@, 4)": 0,
        "$cvt_scalef32_sr_pk32_fp6_bf16(@, y, 4)": 0,
    },
    "gfx1250": {
        "$cvt_pk_fp8_f16(@)": 0,
        **{f"$cvt_sr_bf8_f16(@, y, 0, {at})": at for at in range(4)},
        "$cvt_scalef32_pk8_fp8_f32(@, 4)": 0,
        "$cvt_scalef32_pk8_fp4_bf16(@, 4)": 0,
        "$cvt_scalef32_pk16_bf6_f32(@, 4)": 0,
        "$cvt_scalef32_sr_pk8_fp4_f32(@, y, 4)": 0,
    },
}
FIRST_WORDS = {"f32": 32, "f16": 16, "bf16": 16}


@pytest.mark.parametrize("gpu", NARROWINGS)
def test_small_floats_are_made(evaluate, gpu):
    """Rounding by chance gives a neighbour, and the upper one as often as it is near."""
    data, calls = random_words(), {}
    data[:, 32:].view(np.float32)[:] = np.random.default_rng(1).uniform(-6, 6, (THREADS, 32))
    data[:, 16:32].view(np.uint16)[:] = data[:, 16:32].view(np.uint16) & 0x87FF | 0x3800  # for both kinds
    for call in NARROWINGS[gpu]:
        count, _, kind, _ = parsed(call)
        source = f"IN({kind if count == 1 else f'VECTOR({kind}, {count})'}, {FIRST_WORDS[kind]})"
        calls[call.replace("@", source)] = call
    for expression, words in evaluate(gpu, list(calls), data).items():
        (count, result, kind, scale), place = parsed(expression), NARROWINGS[gpu][calls[expression]]
        true = data[:, FIRST_WORDS[kind] :].view(WIDE[kind])[:, :count].astype(np.float32) / scale
        found = values_of(fields(words, result), result, gpu)[:, place : place + count]
        if "_sr_" not in expression:
            nearest = true.astype((FNUZ if gpu == "gfx942" else SMALL)[result]).astype(np.float32)
            np.testing.assert_array_equal(found, nearest, expression)
            continue
        sizes = np.unique(np.abs(values_of(np.arange(1 << int(result[-1]), dtype=np.uint8), result, gpu)))
        above = np.searchsorted(sizes, np.abs(true), side="right")
        low, high = sizes[above - 1], sizes[above]
        assert ((found == np.copysign(low, true)) | (found == np.copysign(high, true))).all(), expression
        assert abs(np.mean((np.abs(found) - np.abs(true)) / (high - low))) < 0.12, expression


@pytest.mark.parametrize("gpu", ["gfx90a", "gfx950", "gfx1100", "gfx1201"])
def test_dot_products(evaluate, gpu):
    data = random_words()
    data[:, 2:4].view(np.float16)[:] = np.random.default_rng(1).integers(-50, 50, (THREADS, 4)) / 4
    x, y, halves = data[:, :1], data[:, 1:2], data[:, 2:4].view(np.float16).astype(np.float32)

    def dot(first, second):
        return (x.view(first).astype(int) * y.view(second)).sum(axis=1).astype(np.uint32) + 5

    pair = "IN(VECTOR(f16, 2), 2), IN(VECTOR(f16, 2), 3)"
    cases = {
        "$udot4(x, y, 5, 0)": dot("u1", "u1"),
        f"$fdot2({pair}, 5, 0)": ((halves[:, :2] * halves[:, 2:]).sum(axis=1) + 5).view(np.uint32),
    }
    if gpu.startswith("gfx9"):
        cases |= {
            "$sdot4(x, y, 5, 0)": dot("i1", "i1"),
            "$sdot2(IN(VECTOR(i16, 2), 0), IN(VECTOR(i16, 2), 1), 5, 0)": dot("i2", "i2"),
        }
    else:
        cases["$sudot4(1, x, 0, y, 5, 0)"] = dot("i1", "u1")
    for expression, words in evaluate(gpu, list(cases), data).items():
        assert (words[:, 0] == cases[expression]).all(), expression
