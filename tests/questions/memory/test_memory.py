"""Cache lines of global accesses. Each expected figure is derived from the address formula."""

import json
import xml.etree.ElementTree as ET

import pytest
from msgspec.structs import replace

from amdgcn_tools.kernel import Kernel
from amdgcn_tools.lanes.records import LaneCause
from amdgcn_tools.launch.given import Given
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.records import Change
from amdgcn_tools.questions.memory import analysis as memory
from amdgcn_tools.questions.memory.ask import memory_of
from amdgcn_tools.questions.memory.records import Assumption, MemoryCause
from amdgcn_tools.reading import read_kernels

from support import CASES, CORPUS, corpus_file, given_options, snippet

GLOBAL = CASES / "global"
TRUTH = json.loads((GLOBAL / "truth.json").read_text())


def kernel_of(path, **options):
    return next(each for each in read_kernels(str(path), given_options(**options)) if each.function.is_kernel)


def kinds(access):
    return {each.kind for each in access.assumptions}


@pytest.fixture
def analyse(write):
    """`code` replaces that of a compiled kernel. s[2:3] is a pointer, s4 an argument, s5 the group's id."""
    text = (GLOBAL / "rows-gfx942.s").read_text()
    start, end = text.index("\ts_load_dwordx2"), text.index("\ts_endpgm")

    def build(code, first="", **options):
        loads = f"s_mov_b32 s5, s2 ; {first} ; s_load_dwordx2 s[2:3], s[0:1], 0 ; s_load_dword s4, s[0:1], 16"
        body = f"{loads} ; s_waitcnt lgkmcnt(0) ; {code} ; ".replace(" ; ", "\n")
        return kernel_of(write(text[:start] + body + text[end:]), **options)

    return build


@pytest.mark.parametrize("name", TRUTH)
def test_kernels_of_one_address_formula(cli, name):
    last = cli("memory", "--json", GLOBAL / name).kernel["global_accesses"][-1]
    assert (last["cache_lines"], last["bytes"]) == (TRUTH[name]["cache_lines"], TRUTH[name]["bytes"])
    if last["cache_lines"] is None:
        assert "gather" in last["unknown"]
    else:
        assert ("multiples of 128" in last["assumed"]) == ("n" in TRUTH[name]["address"])


@pytest.mark.parametrize(("stride", "lines"), [(64, 8), (96, 12), (4096, 16), (0, 1)])
def test_an_argument_makes_the_figure_exact(cli, stride, lines):
    """Sixteen rows of 64 bytes."""
    (access,) = cli("memory", "--json", GLOBAL / "rows-gfx942.s", "--arg", f"2={stride}").kernel[
        "global_accesses"
    ]
    assert (access["cache_lines"], access["assumed"]) == (lines, None)


def test_nine_in_ten_accesses_of_the_corpus_resolve_with_no_arguments():
    accesses = [each for path in CORPUS.glob("*/*.amdgcn") for each in memory_of(kernel_of(path)).accesses]
    assert len(accesses) > 2000
    assert sum(each.cache_lines is not None for each in accesses) >= 0.9 * len(accesses)


LOAD = " ; global_load_dword v9, v1, s[2:3]"
DENSE = "v_lshlrev_b32 v1, 2, v0"
BUFFER = "s_mov_b64 s[8:9], s[2:3] ; s_and_b32 s9, s9, 0xffff ; s_mov_b32 s11, 0x27000 ; " + DENSE
BUFFER_LOAD = " ; buffer_load_dword v9, v1, s[8:11], 0 offen"
FORMULAS = {
    "a broadcast": ("v_mov_b32 v1, 0" + LOAD, 1, 4),
    "an offset": (DENSE + LOAD + " offset:-4", 3, 256),
    "a carry into the high word": (
        DENSE + " ; v_mov_b32 v3, s3 ; v_add_co_u32 v2, vcc, s2, v1 ; v_addc_co_u32 v3, vcc, 0, v3, vcc"
        " ; global_load_dword v9, v[2:3], off",
        2,
        256,
    ),
    "a workgroup that shifts by half a line": (DENSE + " ; v_lshl_add_u32 v1, s5, 6, v1" + LOAD, 3, 256),
    "a pointer that moves by half a line": (
        DENSE + " ; again:" + LOAD + " ; v_add_u32 v1, 64, v1 ; s_sub_u32 s4, s4, 1 ; s_cbranch_scc1 again",
        3,
        256,
    ),
    "few active lanes": (DENSE + " ; s_mov_b64 exec, 0xff" + LOAD, 1, 32),
    "a buffer that ends": (BUFFER + " ; s_mov_b32 s10, 128" + BUFFER_LOAD, 1, 128),
    "an offset that masks": (
        BUFFER + " ; s_mov_b32 s10, 0x7ffffffe ; v_cmp_gt_u32 vcc, 16, v0 ; v_bfrev_b32 v2, 1"
        " ; v_cndmask_b32 v1, v2, v1, vcc" + BUFFER_LOAD,
        1,
        64,
    ),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_forms_of_address(analyse, name):
    code, lines, used_bytes = FORMULAS[name]
    (access,) = memory_of(analyse(code)).accesses
    assert (access.cache_lines, access.bytes) == (lines, used_bytes)


def test_arguments_are_found_after_the_pointers_high_bits_are_cleared(analyse):
    code = "v_mul_lo_u32 v1, s4, v0" + LOAD
    (access,) = memory_of(analyse(code, first="s_and_b32 s1, s1, 0xffff", arguments={"2": 8})).accesses
    assert access.cache_lines == 4


def test_an_open_mask_is_an_assumption_until_its_bound_is_given(analyse):
    code = DENSE + " ; v_cmp_gt_u32 vcc, s4, v0 ; s_and_b64 exec, exec, vcc" + LOAD
    (assumed,), (given,) = (memory_of(analyse(code, arguments=each)).accesses for each in ({}, {"2": 10}))
    assert (assumed.cache_lines, Assumption.MASKS in kinds(assumed)) == (2, True)
    assert (given.cache_lines, given.bytes, given.assumptions) == (1, 40, ())


@pytest.mark.parametrize(("workgroups", "figure"), [(1, 1), (2, None), (32, 2)])
def test_a_small_grid_may_never_reach_the_worst_shift(analyse, workgroups, figure):
    """Sixteen lanes read 64 bytes from `4 * workgroup`, which cross a line from workgroup 17 on."""
    function = analyse("s_mov_b64 exec, 0xffff ; v_add_lshl_u32 v1, s5, v0, 2" + LOAD).function
    launched = Kernel(function, [Given(grid=(workgroups, 1, 1))])
    assert memory_of(launched).accesses[0].cache_lines == figure


def test_an_offset_from_memory_leaves_a_range(analyse):
    code = "s_load_dword s6, s[2:3], 0 ; s_waitcnt lgkmcnt(0) ; v_add_lshl_u32 v1, s6, v0, 2" + LOAD
    (access,) = memory_of(analyse(code)).accesses
    assert (access.cache_lines, access.at_least, access.at_most) == (None, 2, 3)
    assert access.unknown.kind is MemoryCause.ALIGNMENT


def test_neighbours_count_a_shared_line_once(analyse):
    loads = "".join(f"{LOAD} offset:{offset}" for offset in (0, 4, 8, 12))
    found = memory_of(analyse("v_lshlrev_b32 v1, 4, v0" + loads))
    assert [each.cache_lines for each in found.accesses] == [8] * 4
    assert (found.totals(None).cache_lines, found.totals(None).line_use) == (8, 1)


def test_a_swizzled_source_of_lds_dma_stays_coalesced(cli):
    """Rows of 64 fp16 values, 8 to a lane: a wave has 8 whole lines, in whatever order."""
    path = CORPUS / "gemm_f16_async-gfx950-t35"
    accesses = cli("memory", "--json", path).kernel["global_accesses"]
    copies = [each for each in accesses if each["action"] == "load_to_lds"]
    assert {(each["cache_lines"], each["bytes"], each["pattern"]["is_shuffled"]) for each in copies} == {
        (8, 1024, True)
    }
    assert "8 rows of 128 B" in cli("memory", path).words


def test_lines_slow_the_cycle_models_memory_unit(analyse):
    loop = " ; again:" + LOAD * 4 + " ; s_sub_u32 s4, s4, 1 ; s_cbranch_scc1 again"
    dense, strided = (analyse(f"v_lshlrev_b32 v1, {shift}, v0" + loop) for shift in (2, 7))
    assert (
        cycles_of(strided).main.estimate.loads["memory"] >= 4 * cycles_of(dense).main.estimate.loads["memory"]
    )
    mended = cycles_of(strided).main.what_if(Change(unconflicted=frozenset(memory_of(strided).blanks)))
    assert mended.cycles == cycles_of(dense).main.estimate.cycles


def test_a_graphics_shader_has_no_work_item_id():
    function = kernel_of(GLOBAL / "dense-gfx942.s").function
    shader = Kernel(replace(function, build=replace(function.build, is_graphics=True)))
    assert [each.unknown.kind for each in memory_of(shader).accesses] == [LaneCause.GRAPHICS]


def test_tracing_hot_loops_apart_changes_no_figure(monkeypatch):
    def figures():
        kernel = kernel_of(corpus_file("attn_causal-gfx942-t39"))
        totals = [memory_of(kernel).totals(loop) for loop in (kernel.main_loop, None)]
        return [(each.cache_lines, each.bytes) for each in (*memory_of(kernel).accesses, *totals)]

    whole = figures()
    monkeypatch.setattr(memory, "_MANY_ACCESSES", 0)
    assert figures() == whole


@pytest.mark.parametrize(
    ("name", "rule", "status"),
    [
        ("dense-gfx942.s", "cache_line_use == 1", 0),
        ("columns-gfx942.s", "cache_line_use >= 0.5", 1),
        ("gather-gfx942.s", "cache_lines <= 1000", 2),
    ],
)
def test_rules(cli, name, rule, status):
    arguments = ["--arg", "2=4096"]
    assert cli("check", GLOBAL / name, "--require", rule, *arguments).status == status


def test_with_no_workgroup_size_nothing_is_known(cli, write):
    (access,) = cli("memory", "--json", write(snippet("global_load_dword v1, v0, s[0:1]"))).kernel[
        "global_accesses"
    ]
    assert access["cache_lines"] is None
    assert access["unknown"]


def test_the_pattern_in_words_and_as_a_picture(cli, tmp_path):
    path = GLOBAL / "rows-gfx942.s"
    assert "~16 1,024 16 rows of 64 B" in cli("memory", path).words
    assert cli("memory", path, "--svg", tmp_path / "k.svg").status == 0
    assert "global_load_dwordx4" in "".join(ET.parse(tmp_path / "k.svg").getroot().itertext())
