"""Changes that the gate once judged wrongly, and inputs that once misled a command."""

import csv
import shlex

import pytest

from support import CASES, llvm_tool

FOLDER = CASES / "gates"


def rows(name):
    with (FOLDER / name).open() as table:
        return list(csv.DictReader(table, delimiter="\t"))


def is_right(status, right):
    return right == "any" or (status != 0 if right == "not 0" else status == int(right))


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("row", rows("pairs.tsv"), ids=lambda row: f"{row['new']} {row['flags']}")
def test_first_rules_and_the_diff(cli, row):
    old, new = FOLDER / row["old"], FOLDER / row["new"]
    assert cli("check", "--init", old, *row["flags"].split()).status == 0
    assert (cli("check", old).status, cli("report", old, "--save", "base.json").status) == (0, 0)
    check, diff = cli("check", new), cli("diff", "base.json", new, "--fail-on-regression")
    assert is_right(check.status, row["check"]), f"{row['why']}\n{check.out}"
    assert is_right(diff.status, row["diff"]), f"{row['why']}\n{diff.out}"


@pytest.mark.parametrize("row", rows("cases.tsv"), ids=lambda row: row["arguments"])
def test_exit_status(cli, monkeypatch, row):
    if "'acc" in str(row.values()):  # it names a C++ kernel
        llvm_tool("llvm-cxxfilt")
    monkeypatch.chdir(FOLDER)
    run = cli(*shlex.split(row["arguments"]))
    assert is_right(run.status, row["right"]), f"{row['why']}\n{run.out}{run.err}"


def test_the_next_step_names_the_register_file_that_is_full(cli):
    assert "With 8 fewer AGPRs, 4 waves" in cli("occupancy", FOLDER / "agpr908.s").words


def test_a_block_counts_both_halves_of_a_pair(cli):
    assert "B0 k 2 6 1" in cli("cfg", FOLDER / "vopd.s", "--target", "gfx1100").words


def test_the_labels_in_a_decoders_trace_start_no_kernel(cli):
    kernel = cli("audit", FOLDER / "decoder_trace", "--target", "gfx942", "--json").kernel
    assert (kernel["name"], len(kernel["loops"])) == ("gemm", 1)


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("loop@tail.hip:5.vmem_load_b128", 0),
        ("loop@tail.hip:6.vmem_load_b128", 1),
        ("loop@tail.hip:7.vmem_load_b128", 2),  # no loop
        ("any_loop.s_load_dword", 0),
        ("loop.s_load_dword", 1),
        ("any_loop.ds_read_b32", 1),
        ("main.store_bits == 32", 0),  # the only store follows the loops
        ("main.lds_read_bits >= 128", 0),  # it has none
    ],
)
def test_a_rule_names_its_loop(cli, rule, status):
    assert cli("check", FOLDER / "tail.s", "--kernel", "sum", "--require", rule).status == status


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("occ_big", "occ_small", "improved"),
        ("occ_small", "occ_big", "regressed"),
        ("stride_32", "stride_1", "improved"),
        ("unroll4", "unroll1", "regressed"),
        ("tail", "tail", "unchanged"),
    ],
)
def test_verdicts(cli, old, new, verdict):
    run = cli("diff", FOLDER / f"{old}.s", FOLDER / f"{new}.s", "--json")
    assert {each["verdict"] for each in run.json["kernels"]} == {verdict}


def test_an_added_kernel_shows_its_figures(cli):
    run = cli("diff", FOLDER / "added_old.s", FOLDER / "added_new.s")
    assert "it has 158 spilled" in run.words
    assert "vgpr_spills 158" in run.words


def test_a_baseline_has_a_figure_on_each_line(cli, tmp_path):
    cli("report", FOLDER / "added_new.s", "--save", "base.json")
    assert '"vgpr_spills": 158,' in map(str.strip, (tmp_path / "base.json").read_text().splitlines())


def test_an_update_keeps_what_the_user_wrote(cli, write):
    llvm_tool("llvm-cxxfilt")
    launch, own = (
        '[[rules]]\nkernel = "acc*"\nworkgroup_size = 256\n',
        '[[rules]]\nforbid = ["mfma"]  # mine\n',
    )
    path, old, new = write(launch, "amdgcn.toml"), FOLDER / "added_old.s", FOLDER / "added_new.s"
    assert cli("check", "--init", old).status == 0
    path.write_text(path.read_text() + own)
    assert [cli("check", *each).status for each in ([new], ["--init", new], ["--update", new], [new])] == [
        1,
        2,
        0,
        0,
    ]
    text = path.read_text()
    assert (text.startswith(launch), text.endswith(own), 'except = "acc<96>"' in text) == (True, True, True)
    assert (cli("check", "--update", new).status, path.read_text()) == (0, text)
    assert "no kernel matches 'acc<96>'" in cli("check", old).err


def test_init_names_what_it_left_out_and_guesses_no_size(cli, tmp_path):
    said = cli("check", "--init", FOLDER / "transpose_good.s").words
    assert (
        "Left out bank_conflicts of transpose: line 76: the workgroup's shape is not declared; pass" in said
    )
    assert "workgroup_size" not in (tmp_path / "amdgcn.toml").read_text()


def test_init_in_a_subfolder_adds_to_the_file_that_has_the_launches(cli, write, monkeypatch):
    path = write("[[rules]]\nworkgroup_size = 256\n", "amdgcn.toml")
    monkeypatch.chdir(write("", "build/empty").parent)
    assert [cli("check", *flags, FOLDER / "nolb_8k.s").status for flags in (["--init"], [])] == [0, 0]
    assert "waves_per_simd >= 8" in path.read_text()
