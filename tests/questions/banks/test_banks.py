"""`amdgcn banks` on real compiler output. The right values follow from each kernel's layout or formula."""

import json
import shutil
from xml.etree import ElementTree

import pytest

from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.reading import Options, read_kernels

from support import CASES, SAMPLES, corpus_file, snippet

FORMULAS = json.loads((CASES / "banks" / "truth.json").read_text())
TRUTH = json.loads((SAMPLES / "truth.json").read_text())
PLAIN = corpus_file("gluon_gemm_plain-gfx942-t39")
XOR = corpus_file("gluon_gemm_xor-gfx942-t39")
DATA_DEPENDENT = CASES / "banks" / "data_dependent-gfx942.s"


def cycles_by_mnemonic(kernel):
    found = {}
    for access in kernel["lds_accesses"]:
        found.setdefault(access["mnemonic"], set()).add(access["conflict_cycles"])
    return found


@pytest.mark.parametrize("name", FORMULAS)
def test_kernels_of_one_address_formula(cli, name):
    kernel = cli("banks", CASES / "banks" / name, "--json").kernel
    assert {each["conflict_cycles"] for each in kernel["lds_accesses"]} == {FORMULAS[name]["conflict_cycles"]}


@pytest.mark.parametrize(
    ("entry", "read_cycles"),
    [
        ("plain-gfx942-t39", 24),
        ("padded-gfx942-t39", 8),
        ("padded-gfx942-t35", 8),
        ("xor-gfx942-t39", 0),
        ("plain-gfx950-t39", 12),
        ("xor-gfx950-t39", 0),
    ],
)
def test_gemms_with_equal_counts_differ_in_conflicts(cli, entry, read_cycles):
    found = cycles_by_mnemonic(cli("banks", corpus_file(f"gluon_gemm_{entry}"), "--json").kernel)
    assert found["ds_read_b128"] == {read_cycles}
    assert "gfx942" not in entry or found["ds_write_b128"] == {0}


def test_totals_keep_reads_and_writes_apart(cli):
    totals = cli("banks", PLAIN, "--json").kernel["bank_conflicts"]["main_loop"]
    assert (totals["read_cycles"], totals["write_cycles"]) == (16 * 24, 0)
    assert (totals["resolved"], totals["accesses"]) == (24, 24)
    assert "8 x ds_read_b128 4 24" in cli("banks", PLAIN).words


@pytest.fixture(scope="module")
def bare_reports(tmp_path_factory):
    """Each sample without its side files, as AMDGCN_ENABLE_DUMP gives it."""
    folder = tmp_path_factory.mktemp("bare")
    kernels = {}
    for entry in TRUTH:
        file = shutil.copy(corpus_file(entry), folder / f"{entry}.s")
        (kernels[entry],) = [each for each in read_kernels(str(file), Options()) if each.function.is_kernel]
    return kernels


def test_nearly_all_accesses_resolve(bare_reports):
    accesses = [access for kernel in bare_reports.values() for access in banks_of(kernel).accesses]
    assert sum(access.conflict_cycles is not None for access in accesses) >= 0.95 * len(accesses) > 0


def test_the_lds_bound_never_exceeds_tritons_size(bare_reports):
    for entry, kernel in bare_reports.items():
        assert resources_of(kernel).lds_bytes_at_least <= TRUTH[entry]["resources"]["lds_bytes"], entry
        assert occupancy_of(kernel).at_most >= TRUTH[entry]["occupancy"]["waves_per_simd"], entry


def test_the_lds_bound_mostly_gives_the_true_occupancy(bare_reports):
    right = [
        occupancy_of(kernel).at_most == TRUTH[entry]["occupancy"]["waves_per_simd"]
        for entry, kernel in bare_reports.items()
    ]
    assert sum(right) >= 0.9 * len(right)


def test_a_bound_is_not_given_as_the_size(bare_reports):
    kernel = bare_reports["gluon_gemm_plain-gfx942-t39"]
    assert (resources_of(kernel).lds_bytes, resources_of(kernel).lds_bytes_at_least) == (
        None,
        2 * 128 * 64 * 2,
    )
    assert occupancy_of(kernel).waves_per_simd is None


@pytest.mark.parametrize(
    ("file", "rule", "status"),
    [
        (XOR, "loop.bank_conflicts == 0", 0),
        (PLAIN, "loop.bank_conflicts == 0", 1),
        (DATA_DEPENDENT, "bank_conflicts == 0", 2),
    ],
)
def test_the_rule_is_undecided_while_an_access_is(cli, file, rule, status):
    assert cli("check", file, "--require", rule).status == status


def test_an_unknown_address_names_the_load_to_blame(cli):
    (access,) = cli("banks", DATA_DEPENDENT, "--json").kernel["lds_accesses"]
    assert "global_load_dword" in DATA_DEPENDENT.read_text().splitlines()[access["blame_line"] - 1]


def test_conflicts_are_a_finding(cli):
    ids = [{each["id"] for each in cli("report", file, "--json").kernel["findings"]} for file in (PLAIN, XOR)]
    assert ["lds-bank-conflicts" in each for each in ids] == [True, False]


def one_read(cli, write, target, address, read="ds_read_b32 v2, v1"):
    file = write(snippet(f"{address}\n{read}\ns_endpgm", target))
    return file, cli("banks", file, "--workgroup-size", 64, "--json").kernel["lds_accesses"][0]


def test_a_disputed_cell_shows_both_readings(cli, write):
    # Stride 8: two lanes of 32 share each of 32 banks, twice over; or two of 64 share each of 64, once.
    file, access = one_read(cli, write, "gfx950", "v_lshlrev_b32 v1, 3, v0")
    assert (access["evidence"], access["conflict_cycles"], access["rival_cycles"]) == ("disputed", 2, 1)
    assert "disputed" in cli("banks", file, "--workgroup-size", 64).out


def test_a_misaligned_access_is_unknown_and_a_finding(cli, write):
    file, access = one_read(cli, write, "gfx950", "v_mul_u32_u24 v1, 20, v0", "ds_read_b128 v[2:5], v1")
    assert (access["misaligned"], access["conflict_cycles"]) == (True, None)
    assert "misaligned-lds-access" in cli("report", file, "--workgroup-size", 64).out


def test_one_path_with_a_misaligned_address_is_no_finding(cli, write):
    address = "v_lshlrev_b32 v1, 2, v0\ns_cbranch_scc1 .Lread\nv_add_u32 v1, 3, v1\n.Lread:"
    _, access = one_read(cli, write, "gfx942", address)
    assert (access["misaligned"], access["conflict_cycles"]) == (False, None)
    assert "some of the paths" in access["unknown"]


def test_the_picture_of_an_access(cli, tmp_path):
    run = cli("banks", PLAIN, "--worst", "--svg", tmp_path / "why.svg")
    # Rows are 128 bytes, so lanes 0 to 3 all start in bank 0, and are served one after another.
    rows = [line.split()[2:7] for line in run.out.splitlines() if line.split()[:1] in (["0"], ["3"])]
    assert rows == [["1", "1", "1", "1", "."], ["4", "4", "4", "4", "."]]
    assert max(map(len, run.out.splitlines()[2:-1])) <= 80
    assert "24 conflict cycles" in " ".join(ElementTree.parse(tmp_path / "why.svg").getroot().itertext())


def test_a_line_with_no_access_is_refused(cli):
    run = cli("banks", PLAIN, "--line", 3)
    assert (run.status, run.out) == (2, "")
    assert "no LDS read or write on line 3" in run.err
