"""Each command of cases.tsv once gave a wrong exit status, most of them a false pass."""

import csv
import shlex

import pytest

from support import CASES, llvm_tool

FOLDER = CASES / "faults"
with (FOLDER / "cases.tsv").open() as table:
    ROWS = list(csv.DictReader(table, delimiter="\t"))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["arguments"])
def test_exit_status(cli, monkeypatch, row):
    monkeypatch.chdir(FOLDER)
    arguments = shlex.split(row["arguments"])
    if "fill_directive.s" in arguments:  # its code is data words
        llvm_tool("llvm-mc")
    assert all((FOLDER / each).is_file() for each in arguments if each.endswith(".s"))
    run = cli(*arguments)
    is_excluded, _, status = row["right"].rpartition(" ")
    assert (run.status == int(status)) != bool(is_excluded), f"{row['why']}\n{run.out}{run.err}"
