"""Single instructions on one wave. The expected values are from the manuals, or from exact arithmetic."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import amdgcn_tools

REGISTERS = 64
KERNEL = """
.amdgcn_target "amdgcn-amd-amdhsa--{gpu}"
.text
.type k,@function
k:
{load} s[4:7], s[0:1], 0
v_lshlrev_b32 v100, 8, v0
{wait}
{loads}
{wait}
{body}
{wait}
{stores}
s_endpgm
.amdhsa_kernel k
.amdhsa_next_free_vgpr 104
.amdhsa_next_free_sgpr 64
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_kernarg_size 16
.amdhsa_group_segment_fixed_size 4096
.amdhsa_float_denorm_mode_32 3
{last}
.end_amdhsa_kernel
"""
draw = np.random.default_rng(0)


def blank(wave_size=64):
    return np.zeros((wave_size, REGISTERS), np.uint32)


def run(gpu, body, registers, memory=None):
    """`registers` has v0 to v63 of each lane, before and after. s[6:7] points to `memory`."""
    is_cdna = gpu.startswith("gfx9")
    wide, quads = "dwordx4" if is_cdna else "b128", range(0, REGISTERS, 4)
    text = KERNEL.format(
        gpu=gpu,
        body=body.replace(";", "\n"),
        load=f"s_load_{wide}",
        wait="s_wait_loadcnt_dscnt 0\ns_wait_kmcnt 0" if gpu.startswith("gfx12") else "s_waitcnt 0",
        loads="\n".join(f"global_load_{wide} v[{at}:{at + 3}], v100, s[4:5] offset:{4 * at}" for at in quads),
        stores="\n".join(
            f"global_store_{wide} v100, v[{at}:{at + 3}], s[4:5] offset:{4 * at}" for at in quads
        ),
        last=".amdhsa_accum_offset 104"
        if is_cdna
        else f".amdhsa_wavefront_size32 {int(len(registers) == 32)}",
    )
    (kernel,), after = amdgcn_tools.loads(text), registers.copy()
    kernel.run(after, np.zeros(1) if memory is None else memory, grid=1, workgroup_size=len(registers))
    return after


def rounded(exact, dtype, direction):
    """`direction` is as in the MODE register: up, down, and toward zero."""
    with np.errstate(over="ignore"):
        nearest = dtype(float(exact))
        near = [np.nextafter(nearest, dtype(-np.inf)), nearest, np.nextafter(nearest, dtype(np.inf))]
    if direction == 1 or (direction == 3 and exact < 0):
        return min(each for each in near if float(each) >= exact)
    return max(each for each in near if float(each) <= exact)


@pytest.mark.parametrize("direction", [1, 2, 3])
@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("v_add_f32 v4, v0, v1", lambda a, b, c: a + b),
        ("v_sub_f32 v4, v0, v1", lambda a, b, c: a - b),
        ("v_mul_f32 v4, v0, v1", lambda a, b, c: a * b),
        ("v_fma_f32 v4, v0, v1, v2", lambda a, b, c: a * b + c),
        ("v_cvt_f16_f32 v4, v0", lambda a, b, c: a),
    ],
)
def test_directed_rounding(text, exact, direction):
    registers, dtype = blank(), np.float16 if "f16" in text else np.float32
    sources = registers[:, :3].view(np.float32)
    sources[:] = draw.standard_normal((64, 3)) * 2.0 ** draw.choice([-90, -20, 0, 0, 3, 17, 70], (64, 3))
    mode = f"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 4), {5 * direction}; s_nop 1; "
    found = run("gfx942", mode + text, registers)[:, 4:5].view(dtype)[:, 0]
    assert found.tolist() == [
        rounded(exact(*map(Fraction, row)), dtype, direction) for row in sources.tolist()
    ]


def test_an_index_moves_only_vector_operands():
    registers = blank()
    registers[:] = np.arange(REGISTERS)
    body = (
        "s_mov_b32 s8, 3; s_mov_b32 s11, 50; s_set_gpr_idx_on s8, gpr_idx(SRC0); v_add_u32 v0, v10, v20; "
        "v_add_u32 v1, s8, v20; v_add_co_u32 v2, vcc, v10, v20; s_set_gpr_idx_off"
    )
    assert run("gfx942", body, registers)[0, :3].tolist() == [33, 23, 33]


@pytest.mark.parametrize(
    ("gpu", "text", "terms"),
    [
        ("gfx90a", "v_mfma_f32_16x16x16f16 v[4:7], v[0:1], v[2:3], 0", 0),
        ("gfx90a", "v_dot2_f32_f16 v4, v0, v2, 0", 0),
        ("gfx942", "v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[2:3], 0", 16),
    ],
)
def test_gfx90a_reads_denormal_halves_as_zero_in_products(gpu, text, terms):
    registers = blank()
    registers[:, :4].view(np.float16)[:] = [2.0**-20] * 4 + [1] * 4
    assert (run(gpu, text, registers).view(np.float32)[:, 4] == terms * 2.0**-20).all()


def test_vskip_passes_over_vector_instructions():
    body = "s_setvskip 2, 1; v_mov_b32 v0, 7; s_mov_b32 s8, 5; s_setvskip 2, 0; v_mov_b32 v1, s8"
    assert run("gfx942", body, blank())[0, :2].tolist() == [0, 5]


@pytest.mark.parametrize(("gpu", "expected"), [("gfx942", 3), ("gfx1201", 6)])
def test_an_output_multiplier_is_ignored_beside_denormals_before_gfx12(gpu, expected):
    assert run(gpu, "v_add_f32_e64 v0, 1.0, 2.0 mul:2", blank()).view(np.float32)[0, 0] == expected


def put(registers, first, patterns, bits):
    """`patterns` has a row for each lane."""
    digits = (patterns[..., None] >> np.arange(bits)) & 1
    words = np.packbits(digits.reshape(len(patterns), -1).astype(np.uint8), axis=1, bitorder="little")
    registers[:, first:].view(np.uint8)[:, : words.shape[1]] = words


def got(registers, first, count, bits):
    digits = np.unpackbits(registers[:, first:].copy().view(np.uint8), axis=1, bitorder="little")
    return (digits[:, : count * bits].reshape(-1, count, bits).astype(int) << np.arange(bits)).sum(axis=2)


@pytest.mark.parametrize(
    ("gpu", "name", "bits", "source"),
    [
        ("gfx950", "ds_read_b64_tr_b16", 16, lambda lane, at: lane & 48 | lane >> 2 & 3 | 4 * at),
        ("gfx950", "ds_read_b64_tr_b8", 8, lambda lane, at: lane & 48 | lane >> 3 & 1 | 2 * at),
        ("gfx950", "ds_read_b64_tr_b4", 4, lambda lane, at: lane & 48 | at),
        ("gfx950", "ds_read_b96_tr_b6", 6, lambda lane, at: lane & 48 | at),
        ("gfx1250", "ds_load_tr8_b64", 8, lambda lane, at: lane & 16 | lane >> 1 & 4 | at & 3 | at >> 2 << 3),
        ("gfx1250", "ds_load_tr4_b64", 4, lambda lane, at: lane >> 4 << 3 | at & 7 | at >> 3 << 4),
        ("gfx1250", "ds_load_tr6_b96", 6, lambda lane, at: lane >> 4 << 2 | at & 3 | at >> 2 << 3),
    ],
)
def test_transposing_reads(gpu, name, bits, source):
    """`source` is the lane whose address each element comes from, as AMD's rocjitsu has it."""
    lanes, count = 64 if gpu == "gfx950" else 32, 16 if bits == 6 else 64 // bits
    registers, patterns = blank(lanes), draw.integers(0, 1 << bits, (lanes, count))
    put(registers, 0, patterns, bits)
    store = "ds_write_b128" if gpu == "gfx950" else "ds_store_b128"
    body = f"v_lshrrev_b32 v4, 4, v100; {store} v4, v[0:3]; {name} v[8:{7 + count * bits // 32}], v4"
    lane, at = np.indices(patterns.shape)
    assert (got(run(gpu, body, registers), 8, count, bits) == patterns[source(lane, at), lane % count]).all()


DTYPES = {
    "f16": np.float16, "i8": np.int8, "fp8": ml_dtypes.float8_e4m3fn, "fp6": ml_dtypes.float6_e2m3fn,
    "fp4": ml_dtypes.float4_e2m1fn,
}  # fmt: skip


def put_numbers(registers, first, numbers, kind):
    bits = 16 if kind == "f16" else int(kind[-1])
    put(
        registers,
        first,
        numbers.astype(np.float32).astype(DTYPES[kind]).view(f"u{-(-bits // 8)}").astype(int),
        bits,
    )


# K of a slot of B in a group of 16 lanes, and of each pair of slots of A. They are from AMD's matrix
# instruction calculator; for gfx950, from its manual and from rocjitsu.
SPARSE = [
    ("gfx942", 64, "v_smfmac_f32_16x16x32_f16 v[32:35], v[0:1], v[16:19], v48 abid:2", 16,
     lambda group, slot: 8 * group + slot, lambda group, pair: 8 * group + 4 * pair),
    ("gfx942", 64, "v_smfmac_i32_16x16x64_i8 v[32:35], v[0:1], v[16:19], v48 abid:1", 16,
     lambda group, slot: 16 * group + slot, lambda group, pair: 16 * group + 4 * pair),
    ("gfx950", 64, "v_smfmac_f32_16x16x64_f16 v[32:35], v[0:3], v[16:23], v48 abid:1", 16,
     lambda group, slot: 8 * group + slot % 8 + slot // 8 * 32, lambda group, pair: 16 * group + 4 * pair),
    ("gfx1201", 32, "v_swmmac_f32_16x16x32_f16 v[32:39], v[0:3], v[16:23], v48 index_key:1", 16,
     lambda group, slot: 8 * group + slot % 8 + slot // 8 * 16,
     lambda group, pair: 8 * group + pair % 2 * 4 + pair // 2 * 16),
]  # fmt: skip


@pytest.mark.parametrize(("gpu", "lanes", "text", "index_bit", "k_of_b", "k_of_a"), SPARSE)
def test_sparse_products(gpu, lanes, text, index_bit, k_of_b, k_of_a):
    name = text.split()[0]
    kind, depth = name.split("_")[-1], int(name.split("_")[-2].split("x")[-1])
    a, b, registers = np.zeros((16, depth)), draw.integers(-9, 9, (16, depth)), blank(lanes)
    lane, slot = np.indices((lanes, 16 * depth // lanes))
    put_numbers(registers, 16, b[lane % 16, k_of_b(lane // 16, slot)], kind)
    lane, slot = np.indices((lanes, 8 * depth // lanes))
    values = draw.integers(-9, 9, lane.shape)
    indexes = np.sort(draw.random((lanes, lane.shape[1] // 2, 4)).argsort()[..., :2]).reshape(lane.shape)
    a[lane % 16, k_of_a(lane // 16, slot // 2) + indexes] = values
    put_numbers(registers, 0, values, kind)
    put(registers, 48, indexes, 2)
    registers[:, 48] <<= index_bit
    results = registers[:, 32 : 32 + 256 // lanes].view(np.int32 if kind == "i8" else np.float32)
    results[:] = 100
    lane, slot = np.indices(results.shape)
    found = run(gpu, text, registers)[:, 32 : 32 + 256 // lanes].view(results.dtype)
    assert (found == (a @ b.T)[lane // 16 * slot.shape[1] + slot, lane % 16] + 100).all()


@pytest.mark.parametrize("kinds", [("fp8", "fp4"), ("fp6", "fp8"), ("fp4", "fp6")])
@pytest.mark.parametrize("stretch", [16, 32])
def test_scaled_wmma(kinds, stretch):
    """By "WMMA Operations with Block-Scale" in the CDNA5 manual.

    B's scales are in the second row of lanes.
    """
    sources, exponents = draw.integers(-4, 5, (2, 16, 128)), draw.integers(-2, 3, (2, 16, 128 // stretch))
    registers, (lane, slot) = blank(32), np.indices((32, 64))
    for first, kind, source in zip((0, 16), kinds, sources, strict=True):
        length = 16 if kind == "fp8" else 32
        k = slot // length * 2 * length + lane // 16 * length + slot % length
        put_numbers(registers, first, source[lane % 16, k], kind)
    for first in (48, 50):
        put(registers, first, exponents.reshape(32, -1) + 127, 8)
    registers[:, 32:40].view(np.float32)[:] = 3
    a, b = (f"v[{first}:{first + 2 * int(kind[-1]) - 1}]" for first, kind in zip((0, 16), kinds, strict=True))
    name, scales = ("scale", "v48, v50") if stretch == 32 else ("scale16", "v[48:49], v[50:51]")
    text = (
        f"v_wmma_{name}_f32_16x16x128_f8f6f4 v[32:39], {a}, {b}, v[32:39], {scales} "
        f"matrix_a_fmt:MATRIX_FMT_{kinds[0].upper()} matrix_b_fmt:MATRIX_FMT_{kinds[1].upper()} "
        "matrix_b_scale:MATRIX_SCALE_ROW1 neg_lo:[0,0,1]"
    )
    (a, b), (lane, slot) = sources * 2.0 ** exponents.repeat(stretch, axis=2), np.indices((32, 8))
    found = run("gfx1250", text, registers)[:, 32:40].view(np.float32)
    assert (found == (a @ b.T)[lane // 16 * 8 + slot, lane % 16] - 3).all()


@pytest.mark.parametrize(("rows", "columns"), [(8, 32), (5, 22), (7, 19)])
def test_a_tile_goes_to_lds_and_back(rows, columns):
    """A tile of 8 by 32 halves, of which the tensor has only a part.

    The rest reads as 0, and is not stored.
    """
    memory = draw.integers(1, 2**16, (2, 10, 48), np.uint16)
    before, registers = memory.copy(), blank(32)

    def descriptor(offset_bytes, padding):
        words = [1 << 16 | padding, columns << 16, rows << 16, 32 << 16, 8, 48, 0, 0]
        moves = "; ".join(f"s_mov_b32 s{12 + at}, {word}" for at, word in enumerate(words))
        return (
            f"s_mov_b32 s8, 1; s_mov_b32 s9, 64; s_add_co_u32 s10, s6, {offset_bytes}; "
            f"s_add_co_ci_u32 s11, s7, 0; s_or_b32 s11, s11, 0x80000000; {moves}"
        )

    load, wait = "tensor_load_to_lds s[8:11], s[12:19]", "s_wait_tensorcnt 0"
    pads = 1 << 20 | 3 << 22 | 3 << 25  # 16 bytes after every 64
    read = "v_lshrrev_b32 v1, 8, v100; v_lshlrev_b32 v1, 1, v1; " + "; ".join(
        f"ds_load_u16 v{8 + row}, v1 offset:{64 + 80 * row}" for row in range(8)
    )
    copy = (
        f"{descriptor(0, 0)}; {load}; {wait}; {descriptor(960, 0)}; tensor_store_from_lds s[8:11], s[12:19]"
    )
    body = f"{descriptor(0, pads)}; {load}; {wait}; {read}; s_wait_dscnt 0; {copy}; {wait}"
    tile, after = np.zeros((8, 32)), run("gfx1250", body, registers, memory)
    tile[:rows, :columns] = before[1, :rows, :columns] = before[0, :rows, :columns]
    assert (tile == after[:, 8:16].T).all()
    assert (memory == before).all()
