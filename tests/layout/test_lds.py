"""LDS conflicts from layouts, against derivations by hand, published traces and the assembly's addresses."""

import re

import pytest

from amdgcn_tools.layout.access import lds_access
from amdgcn_tools.layout.distributed import from_bases
from amdgcn_tools.layout.encodings import storage_of
from amdgcn_tools.parse.attributes import parse_attribute
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.reading import Options, read_kernels
from amdgcn_tools.targets import TARGETS

from support import CORPUS, ROOT, corpus_file, run_with_triton

# Conflict cycles of each ds_read_b128, derived from the layouts in samples/make_triton.py.
GLUON_GEMMS = {
    "gluon_gemm_plain-gfx942-t39": 24,
    "gluon_gemm_plain-gfx950-t39": 12,
    "gluon_gemm_padded-gfx942-t35": 8,
    "gluon_gemm_padded-gfx942-t39": 8,
    "gluon_gemm_xor-gfx942-t39": 0,
    "gluon_gemm_xor-gfx950-t39": 0,
}


def accesses(cli, path):
    return [tile["access"] for tile in cli("layout", "show", path, "--json").json["lds_accesses"]]


def lds(cli, options):
    return cli("layout", "lds", *options.split(), "--json").json


@pytest.mark.parametrize(("entry", "cycles"), GLUON_GEMMS.items())
def test_gluon_gemms(cli, entry, cycles):
    found = [(a["mnemonic"], a["conflict_cycles"]) for a in accesses(cli, corpus_file(entry, ".ttgir"))]
    assert found == [("ds_write_b128", 0)] * 2 + [("ds_read_b128", cycles)] * 2


def from_assembly(cli, path):
    """Each kind of access with its conflicts. LLVM pairs some, and a pair is two accesses."""
    found = set()
    for access in cli("banks", path, "--json").kernel["lds_accesses"]:
        mnemonic, pairs = re.subn(r"2(st64)?(?=_b)|_2addr(_stride64)?", "", access["mnemonic"])
        found.add((mnemonic, access["conflict_cycles"] / (1 + pairs)))
    return found


@pytest.mark.parametrize(
    "path",
    [path for path in sorted(CORPUS.glob("*/*.ttgir")) if "local_load" in path.read_text()],
    ids=lambda path: path.parent.name,
)
def test_layouts_and_assembly_agree(cli, path):
    """One side knows only the layouts, and the other only the instructions that compute the addresses."""
    from_layouts = {
        (a["mnemonic"], a["conflict_cycles"]) for a in accesses(cli, path) if a["direction"] != "dma"
    }
    assert from_layouts == from_assembly(cli, path.with_suffix(".amdgcn"))


def test_a_partitioned_tile_lies_where_tritons_code_puts_it(cli, tmp_path):
    run_with_triton(
        "3.9", tmp_path / "cache", ROOT / "tests" / "oracles" / "partitioned_kernels.py", tmp_path
    )
    for kind in ("swizzled", "padded"):
        found = accesses(cli, tmp_path / f"{kind}.ttgir")
        (kernel,) = read_kernels(str(tmp_path / f"{kind}.amdgcn"), Options())
        for access in found:
            in_code = [each.worst.addresses[0] for each in banks_of(kernel).accesses]
            assert tuple(access["addresses"]) in in_code
        assert max(found[1]["addresses"]) > 65536
        conflicts = {(access["mnemonic"], access["conflict_cycles"]) for access in found}
        assert conflicts == from_assembly(cli, tmp_path / f"{kind}.amdgcn")


@pytest.mark.parametrize(
    ("options", "mnemonic", "cycles"),
    [
        # The tiles of the Gluon GEMMs.
        ("--kWidth 8 --access read", "ds_read_b128", 24),
        ("--kWidth 8 --access read --banks 64", "ds_read_b128", 12),
        ("--kWidth 8 --access read --layout padding --padInterval 128 --padAmount 16", "ds_read_b128", 8),
        ("--kWidth 8 --access read --layout swizzle", "ds_read_b128", 0),
        ("--kWidth 8 --access write", "ds_write_b128", 0),
        # Each of 4 groups reads 16 rows of 128 bytes at one column: 16 ways.
        ("--kWidth 4 --access read", "ds_read_b64", 60),
        # 32 lanes read two neighbouring vectors of 16 rows, and a swizzle by single vectors makes them meet.
        ("--kWidth 4 --access read --banks 64 --layout swizzle", "ds_read_b64", 2),
        ("--kWidth 4 --access read --banks 64 --layout swizzle --swizzleVec 8", "ds_read_b64", 0),
        # The halves of each of 2 groups read rows 4 apart, which are 512 bytes apart.
        ("--access read --mnContig", "ds_read_u16", 2),
        # Each of 2 groups reads 32 bytes of 8 rows of 128 bytes, and 2 rows fill the banks: 4 ways.
        ("--access read --mnContig --mfma-trans-load --banks 64", "ds_read_b64_tr_b16", 6),
        # A vector of 24 bytes is three reads. Rows of 96 bytes repeat their banks after 4 rows: 4 ways.
        ("--access read --dtype fp6 --tensorShape 16 128", "ds_read_b64", 12),
    ],
)
def test_conflicts_from_options(cli, options, mnemonic, cycles):
    access = lds(cli, options)["access"]
    assert (access["mnemonic"], access["conflict_cycles"]) == (mnemonic, cycles)


@pytest.mark.parametrize(
    ("paddings", "cycles_per_read"),
    [
        ("512:+8", 32),
        ("512:+16", 32),
        ("512:+32", 32),
        ("512:+64", 64),
        ("512:+128", 128),
        ("512:+8, 1024:+16", 16),
    ],
)
def test_published_thread_traces_of_gfx950(paddings, cycles_per_read):
    """ROCm/gfx950-gluon-tutorials, lds_throughput_validation: four waves read 16-bit data at once."""
    storage = storage_of(
        parse_attribute(f"#ttg.padded_shared<[{paddings}] {{order = [1, 0]}}>"), (16, 512), 16
    )
    registers = tuple((0, 1 << bit) for bit in (0, 1, 2, 3, 6, 7, 8))
    lanes = ((1, 0), (2, 0), (4, 0), (8, 0), (0, 16), (0, 32))
    layout = from_bases({"register": registers, "lane": lanes, "warp": ()}, None)
    assert 4 * sum(lds_access("read", layout, storage, TARGETS["gfx950"]).cycles_by_group) == cycles_per_read


def test_a_misaligned_access_is_unknown_and_not_zero(cli):
    options = "--kWidth 8 --access read --layout padding --padAmount 4"
    assert lds(cli, options)["access"]["conflict_cycles"] is None
    assert "pad by a multiple of 16 bytes" in cli("layout", "lds", *options.split()).words


def test_an_unknown_gpu_has_unknown_conflicts(cli, write):
    text = corpus_file("gluon_gemm_plain-gfx942-t39", ".ttgir").read_text().replace("gfx942", "gfx1399")
    found = accesses(cli, write(text, "k.ttgir"))
    assert [(a["conflict_cycles"], "gfx1399" in a["unknown"]) for a in found] == [(None, True)] * 4


def test_the_default_swizzle_is_the_one_that_triton_chose(cli):
    for entry, banks in (("gemm_f16_kp2_n16-gfx942-t39", 32), ("gemm_f16_noasync-gfx950-t39", 64)):
        of_a = cli("layout", "show", corpus_file(entry, ".ttgir"), "--json").json["lds_accesses"][0]
        options = (
            f"--tensorShape {of_a['shape'][0]} {of_a['shape'][1]} --kWidth 8 --layout swizzle --banks {banks}"
        )
        assert lds(cli, options)["bases"] == of_a["bases"]


def test_a_dma_fetches_through_the_inverse_swizzle(cli):
    """Lane 19 lands on vector 3 of row 2, whose phase is 1; so it must fetch vector 3 ^ 1."""
    tile = lds(cli, "--kWidth 8 --layout swizzle --banks 64 --access dma --lane 19 --element 2 16")
    place, _, held = tile["answers"]
    assert held["elements"][:8] == [[2, column] for column in range(16, 24)]
    assert place["address"] == tile["access"]["addresses"][19] == 19 * 16
    assert (tile["access"]["mnemonic"], tile["access"]["conflict_cycles"]) == (
        "global_load_lds_dwordx4",
        None,
    )


def test_conflicts_by_an_assumed_rule_are_marked(cli):
    """Nothing is published of gfx942's 8-byte writes, while its 8-byte reads were measured."""
    words = cli("layout", "show", corpus_file("attn_causal-gfx942-t39", ".ttgir"), "--buffer", "shared").words
    assert all(part in words for part in ("ds_write_b64 ~", "ds_read_b64 0", "~ assume that LDS serves"))
