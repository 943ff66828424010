"""`amdgcn banks --suggest`. A fix is judged by applying it: with Triton, or to a formula by hand."""

import re
import subprocess
from collections import Counter

import pytest

from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.reading import Options, read_kernels

from support import ROOT, corpus_file, llvm_tool, run_with_triton, snippet

# One wave fills 16 rows of 128 bytes by DMA, and reads them as an MFMA operand.
FILLED_BY_DMA = """
    s_mov_b32 m0, 0
    global_load_lds_dwordx4 v[2:3], off
    s_movk_i32 m0, 0x400
    global_load_lds_dwordx4 v[2:3], off
    v_and_b32 v1, 15, v0
    v_and_b32 v4, 48, v0
    v_lshl_or_b32 v1, v1, 7, v4
    ds_read_b128 v[4:7], v1
    ds_read_b128 v[8:11], v1 offset:64
    s_endpgm"""


def buffers(cli, file, *options):
    return cli("banks", file, "--suggest", "--json", *options).kernel["suggestions"]


def fix_of_kind(buffer, kind):
    return next(fix for fix in buffer["fixes"] if fix["kind"] == kind)


@pytest.mark.parametrize("gfx", ["gfx942", "gfx950"])
@pytest.mark.parametrize("kind", ["swizzle", "padding"])
def test_triton_compiles_the_fix_to_what_was_promised(cli, tmp_path, gfx, kind):
    fixes = [fix_of_kind(each, kind) for each in buffers(cli, corpus_file(f"gluon_gemm_plain-{gfx}-t39"))]
    first, second = (fix[f"triton_{kind}"] for fix in fixes)
    assert first == second
    numbers = first.values() if kind == "swizzle" else [number for pair in first for number in pair]
    program = ROOT / "tests" / "programs" / "gluon_with_layout.py"
    run_with_triton("3.9", tmp_path / "cache", program, tmp_path / "fixed", gfx, kind, *numbers)
    fixed = cli("report", tmp_path / "fixed", "--json").kernel
    assert fixed["bank_conflicts"]["kernel"]["cycles"] == 0
    assert sum(fix["read_cycles"] + fix["write_cycles"] for fix in fixes) == 0
    assert fixed["loops"][0]["mnemonics"]["ds_read_b128"] == 16
    promised_bytes = 32768 + sum(fix["extra_lds_bytes"] for fix in fixes)
    assert 0 <= fixed["resources"]["lds_bytes"] - promised_bytes < 64  # Triton aligns each buffer


def test_the_best_fix_of_the_plain_gemm_is_the_xor_samples_layout(cli):
    for buffer in buffers(cli, corpus_file("gluon_gemm_plain-gfx942-t39")):
        best = buffer["fixes"][0]
        assert best["triton_swizzle"] == {"vec": 8, "per_phase": 1, "max_phase": 8}
        assert (buffer["read_cycles"], best["read_cycles"], best["extra_lds_bytes"]) == (8 * 24, 0, 0)


def test_padding_that_costs_occupancy_says_so(cli):
    # Two workgroups of 32 KiB fill the LDS, so any padding leaves room for one.
    buffer = buffers(cli, corpus_file("gluon_gemm_plain-gfx942-t39"))[0]
    assert [fix_of_kind(buffer, kind)["waves_per_simd"] for kind in ("swizzle", "padding")] == [2, 1]


def test_a_swizzle_gives_back_the_padding_in_use(cli):
    best = buffers(cli, corpus_file("gluon_gemm_padded-gfx942-t39"))[0]["fixes"][0]
    assert (best["kind"], best["read_cycles"], best["extra_lds_bytes"]) == ("swizzle", 0, -127 * 16)


def test_a_kernel_without_conflicts_gets_no_fix(cli):
    assert "none needed" in cli("banks", corpus_file("gluon_gemm_xor-gfx942-t39"), "--suggest").out


@pytest.mark.parametrize("entry", ["gemm_f16_bn-gfx942-t39", "gemm_one_warp-gfx942-t39"])
def test_two_tiles_on_one_source_line_get_no_row_that_neither_has(cli, entry):
    sides = re.findall(r"memdesc<(?:1x)?(\d+)x(\d+)xf16", corpus_file(entry, ".ttgir").read_text())
    (buffer,) = buffers(cli, corpus_file(entry))
    assert buffer["row_bytes"] in {None, *(2 * int(side) for pair in sides for side in pair)}


def test_a_dma_buffer_gets_only_what_dma_can_do(cli, write):
    (buffer,) = buffers(cli, write(snippet(FILLED_BY_DMA, "gfx950")), "--workgroup-size", 64)
    assert (buffer["filled_by_dma"], buffer["read_cycles"]) == (True, 2 * 12)
    swizzle = fix_of_kind(buffer, "swizzle")
    place, source = (eval(f"lambda a: {swizzle[key]}") for key in ("formula", "dma_source_formula"))
    offsets = range(2048)
    assert [place(source(a)) for a in offsets] == list(offsets)
    assert swizzle["keeps_cache_lines"] and all(source(a) // 128 == a // 128 for a in offsets)
    # One group of gfx950's b128 reads has to cover each of the 64 banks once.
    group = [*range(4), *range(12, 16), *range(20, 28)]
    assert len({place(lane % 16 * 128 + lane // 16 * 16) % 256 for lane in group}) == 16
    pad = eval(f"lambda a: {fix_of_kind(buffer, 'padding')['formula']}")
    assert all(pad(stripe + 1023) - pad(stripe) == 1023 for stripe in (0, 1024))


def conflicts_and_time(path):
    """Conflict cycles, and the modelled cycles for each wave's work."""
    (kernel,) = read_kernels(str(path), Options())
    return banks_of(kernel).totals(None).cycles, cycles_of(kernel).loop(
        kernel.main_loop
    ).estimate.cycles_per_wave


def test_gluon_compiles_the_printed_layouts_of_an_i8_tile(cli, tmp_path):
    def compiled(layout):
        run_with_triton("3.9", tmp_path / "cache", ROOT / "tests/oracles/gluon_columns.py", tmp_path, layout)
        return tmp_path / "k.amdgcn"

    plain = compiled("gl.SwizzledSharedLayout(1, 1, 1, [1, 0])")
    words, (conflicts, time) = cli("banks", plain, "--suggest").words, conflicts_and_time(plain)
    assert "1-byte elements 8 reads" in words and "Plain Triton cannot set a shared layout" in words
    (tmp_path / "k.ttgir").unlink()
    assert "4-byte elements (assumed from the accesses)" in cli("banks", plain, "--suggest").words

    layouts = re.findall(r"Gluon: (gl.*?\))", words)
    assert (len(layouts), conflicts) == (2, 16 * 62)  # 16 dwords a lane, each 32-way in both lane groups
    for layout in layouts:
        conflicts, new_time = conflicts_and_time(compiled(layout))
        assert (conflicts, new_time < time) == (0, True)


HIP = """
#define AT(row, col) {index}
extern "C" __attribute__((global, amdgpu_flat_work_group_size(256, 256))) void k(float* out, int n) {{
  __attribute__((shared)) float {declaration};
  int x = __builtin_amdgcn_workitem_id_x() % 32, y = __builtin_amdgcn_workitem_id_x() / 32;
  auto at = [&](unsigned row, unsigned col) -> float& {{ return AT(row, col); }};
  for (int i = 0; i < {rows}; i += 8)
    for (int j = 0; j < {columns}; j += 32) at(y + i, x + j) = out[(y + i) * {columns} + x + j];
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  float sum = 0;
  for (int i = 0; i < {rows}; i += 32)
    for (int j = 0; j < {columns}; j += 8) sum += at(x + i, y + j);
  {afterwards}
  out[y * 32 + x] = sum;
}}"""


def clang(source, gfx):
    flags = f"-x hip --offload-arch={gfx} --cuda-device-only -nogpulib -nogpuinc -O3 -S -g1".split()
    subprocess.run(
        [llvm_tool("clang"), *flags, source, "-o", output := source.with_name("out.s")], check=True
    )
    return output


@pytest.fixture
def hip(write):
    """Compile a kernel that writes a tile by rows and reads it by columns."""

    def build(rows, columns, declaration=None, index="tile[row][col]", afterwards=""):
        declaration = declaration or f"tile[{rows}][{columns}]"
        fields = {"index": index, "declaration": declaration, "afterwards": afterwards}
        return clang(write(HIP.format(rows=rows, columns=columns, **fields), "k.hip"), "gfx942")

    return build


@pytest.mark.parametrize("columns", [32, 96])
def test_clang_compiles_the_printed_declaration(cli, hip, columns):
    path = hip(32, columns)
    words, (before, time) = cli("banks", path, "--suggest").words, conflicts_and_time(path)
    assert re.search(
        rf"Best: pad, [^:]* HIP: add 1 to the length of a row, as in tile\[32\]\[{columns + 1}\] ", words
    )
    assert not re.search("Gluon|Triton|perPhase|kpack", words)
    after, new_time = conflicts_and_time(hip(32, columns, f"tile[32][{columns + 1}]"))
    assert (before, after, new_time < time) == (columns // 8 * 62, 0, True)


def test_clang_compiles_the_printed_index(cli, hip):
    # Four tiles of 16 KiB fill the LDS, so the swizzle is the better fix.
    words = cli("banks", hip(64, 64), "--suggest").words
    index = re.search(r"Best: swizzle, [^:]* HIP: index it as (.*?\)\])", words)[1]
    assert conflicts_and_time(hip(64, 64, index=index))[0] == 0


# Half rows are written by neighbouring lanes, and vectors are read down the columns.
HIP_VECTORS = """
extern "C" __attribute__((global, amdgpu_flat_work_group_size(256, 256))) void k({element}* out, int n) {{
  __attribute__((shared, aligned(16))) {element} {declaration};
  auto at = [&](unsigned row, unsigned col) -> {element}& {{ return {index}; }};
  unsigned id = __builtin_amdgcn_workitem_id_x();
  {element} sum = 0;
  for (int step = 0; step < n; step++) {{
    for (int i = 0; i < 32; i += 16)
      for (int j = 0; j < 64; j += 16) at(id / 16 + i, id % 16 + j) = out[step * 2048 + i * 64 + j * 16 + id];
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
    __builtin_amdgcn_s_barrier();
    for (int j = 0; j < 64; j += 32)
      for (int v = 0; v < 4; v++) sum += at(id % 32, id / 32 * 4 + j + v);
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
    __builtin_amdgcn_s_barrier();
  }}
  out[id] = sum;
}}"""


@pytest.mark.parametrize(("element", "gfx"), [("_Float16", "gfx942"), ("float", "gfx950")])
def test_every_printed_fix_keeps_the_vectors_and_its_promise(cli, write, element, gfx):
    def compiled(declaration="tile[32][64]", index="tile[row][col]"):
        return clang(write(HIP_VECTORS.format(element=element, declaration=declaration, index=index)), gfx)

    words, (_, time) = cli("banks", compiled(), "--suggest").words, conflicts_and_time(compiled())
    fixes = re.findall(r"HIP: (.*?) conflict cycles: reads \d+ -> (\d+), writes \d+ -> (\d+)", words)
    assert len(fixes) >= 2
    for advice, reads, writes in fixes:
        declaration = re.search(r"tile(\[\d+\])+", advice)
        index = re.search(r"index it as (.*)", advice)
        edits = {"declaration": declaration and declaration[0], "index": index and index[1]}
        conflicts, new_time = conflicts_and_time(compiled(**{k: v for k, v in edits.items() if v}))
        assert (conflicts, new_time < time) == (int(reads) + int(writes), True), advice


def test_occupancy_is_not_spent_on_conflicts_outside_the_loop(cli, hip):
    path = hip(64, 128, afterwards="for (int i = 0; i < n; i++) sum = sum * sum + out[i * 256 + x];")
    (buffer,) = buffers(cli, path)
    verdicts = [(fix["kind"], fix["waves_per_simd"], fix["recommended"]) for fix in buffer["fixes"]]
    assert verdicts == [("swizzle", 2, True), ("padding", 1, False)]
    words = cli("banks", path, "--suggest").words
    assert "the conflicts lie outside it Not worth the occupancy: pad" in words
    assert ("No gain: swizzle" in words, "Best" in words) == (True, False)


def test_a_gain_is_not_called_nothing_while_other_conflicts_are_unknown(cli, write):
    matrix = "v_mfma_f32_32x32x8_f16 a[0:15], v[6:7], v[8:9], a[0:15]\n" * 16
    start = f"v_lshlrev_b32 v1, 3, v0\nglobal_load_dword v2, v0, s[0:1]\ntop:\nds_read_b32 v3, v1\n{matrix}"
    for more, words in [("", "gains nothing"), ("ds_read_b32 v4, v2", "gains is not known")]:
        path = write(snippet(f"{start}{more}\ns_cbranch_scc1 top\ns_endpgm"))
        said = cli("banks", path, "--suggest", "--workgroup-size", 64).words
        assert (words in said, "No gain" in said) == (True, not more)


def test_the_cycles_of_a_sampled_buffer_are_counted_on_all_accesses(cli, write):
    # Rows of 128 bytes, read down 99 times. The last read's lanes are 124 bytes apart, which any fix spoils.
    reads = "".join(f"ds_read_b32 v3, v1 offset:{4 * (column % 32)}\n" for column in range(99))
    body = f"v_lshlrev_b32 v1, 7, v0\nv_mul_u32_u24 v2, 124, v0\n{reads}ds_read_b32 v3, v2\ns_endpgm"
    path = write(snippet(f'.file 1 "k.hip"\n.loc 1 1 0\n{body}'))
    (buffer,) = buffers(cli, path, "--workgroup-size", 32)
    for fix in buffer["fixes"]:
        place = eval(f"lambda a: {fix['formula']}")
        patterns = [[128 * lane + 4 * (column % 32) for lane in range(32)] for column in range(99)]
        patterns.append([124 * lane for lane in range(32)])
        ways = [max(Counter(place(a) // 4 % 32 for a in lanes).values()) for lanes in patterns]
        assert 0 < fix["read_cycles"] == sum(ways) - len(ways) < 99
    assert len(buffer["fixes"]) == 2
