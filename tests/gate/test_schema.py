"""The published JSON Schema against real reports."""

import json

import pytest
from jsonschema import Draft202012Validator

from amdgcn_tools.gate.report import report_schema

from support import CASES, CORPUS, SAMPLES, corpus_file, snippet

SCHEMA_TEXT = json.dumps(report_schema())
SCHEMA = json.loads(SCHEMA_TEXT)
# The published schema lets later releases add keys. This one does not, so no key goes undescribed.
CLOSED = json.loads(
    SCHEMA_TEXT,
    object_hook=lambda node: node | {"additionalProperties": False} if "properties" in node else node,
)
GEMM = corpus_file("gemm_f16_kp2_n16-gfx942-t39")


def violations(document, schema=CLOSED):
    return [
        f"{error.json_path}: {error.message}" for error in Draft202012Validator(schema).iter_errors(document)
    ]


def test_the_command_prints_a_valid_schema(cli, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli("report", "--schema")
    assert json.loads(capsys.readouterr().out) == SCHEMA
    Draft202012Validator.check_schema(SCHEMA)


@pytest.mark.parametrize(
    "path",
    [CORPUS, SAMPLES / "logs", CASES / "banks", CASES / "occupancy", CASES / "text" / "hot_loop.s"],
    ids=lambda path: path.name,
)
def test_real_reports_are_valid(cli, path):
    assert violations(cli("report", path, "--json").json) == []


@pytest.mark.parametrize("command", ["occupancy", "audit"])
def test_partial_reports_are_valid(cli, command):
    assert violations(cli(command, GEMM, "--json").json) == []


def test_reports_of_what_is_unknown_or_damaged_are_valid(cli, write):
    future = write(snippet("ds_read_b32 v0, v1\nv_add_u32 v0, [[\ns_endpgm", "gfx1399"))
    document = cli("report", future, "missing.s", "--json").json
    assert (len(document["errors"]), violations(document)) == (2, [])


def test_a_report_with_no_disassembler_is_valid(cli, monkeypatch, tmp_path):
    for variable in ("PATH", "ROCM_PATH"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert violations(cli("report", GEMM.with_suffix(".hsaco"), "--json").json) == []


def test_the_schema_rejects_wrong_values_and_allows_new_keys(cli):
    document = cli("report", GEMM, "--json").json
    (kernel,) = document["kernels"]
    kernel["added_later"] = 1
    assert (len(violations(document, SCHEMA)), len(violations(document))) == (0, 1)
    kernel["resources"]["vgprs"] = "182"
    kernel["loops"][0]["mnemonics"]["ds_read_b128"] = -1
    del kernel["occupancy"]["at_most"]
    assert len(violations(document, SCHEMA)) == 3
