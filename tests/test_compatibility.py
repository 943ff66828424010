"""Files as users keep them in their repositories. They are never made again: new formats get new files.

report-1.json is what `amdgcn report GOOD... --save` wrote in version 0.1.0, and
report-1-calls.json the same for the kernel `apply` of samples/clang/kernels-gfx942.s, and
report-1-unknown.json for tests/cases/faults/workgroup_id_modulo.s.
"""

import json

import pytest
from jsonschema import validate

from amdgcn_tools.gate.report import report_schema

from support import CASES, CORPUS, ROOT, SAMPLES

REPORT, RULES = (ROOT / "tests" / "compatibility" / name for name in ("report-1.json", "rules-1.toml"))
GEMM, GLUON = CORPUS / "gemm_f16_kp2_n16-gfx942-t39", CORPUS / "gluon_gemm_xor-gfx942-t39"
GOOD = [GEMM, GLUON, CORPUS / "guarded_call-gfx942-t39", CASES / "text" / "hot_loop.s"]
WORSE = [(GEMM, CORPUS / "gemm_f16_kp1_n16-gfx942-t39"), (GLUON, CORPUS / "gluon_gemm_plain-gfx942-t39")]
SCHEMA = report_schema()


def keys(value, schema, path=""):
    """The paths of the keys in `value`. Those of maps, such as mnemonics, are data and are left out."""
    for step in schema.get("$ref", "#").split("/")[1:]:
        schema = (SCHEMA if step == "$defs" else schema)[step]
    if isinstance(value, list):
        return {key for item in value for key in keys(item, schema["items"], path)}
    if not isinstance(value, dict) or "properties" not in schema:
        return {path}
    return {path}.union(
        *(keys(item, schema["properties"][key], f"{path}.{key}") for key, item in value.items())
    )


def test_the_stored_report_is_still_valid():
    validate(json.loads(REPORT.read_text()), SCHEMA)


def test_no_key_is_gone(cli):
    stored = keys(json.loads(REPORT.read_text()), SCHEMA)
    assert ".kernels.matrix_operands.src0.k_width" in stored
    assert stored - keys(cli("report", *GOOD, "--json").json, SCHEMA) == set()


@pytest.mark.parametrize(("good", "worse"), WORSE, ids=["kpack", "swizzle"])
def test_the_stored_report_is_still_a_baseline(cli, good, worse):
    options = ["--fail-on-regression", "--kernel", next(good.glob("*.amdgcn")).stem]
    assert [cli("diff", REPORT, build, *options).status for build in (good, worse)] == [0, 1]


def test_figures_that_were_overstated_do_not_fail_an_unchanged_kernel(cli, write):
    """`apply` calls through a pointer, and 0.1.0 gave it exact spills, scratch and LDS all the same."""
    baseline, hip = REPORT.with_name("report-1-calls.json"), SAMPLES / "clang" / "kernels-gfx942.s"
    options = ["--fail-on-regression", "--kernel", "*apply*"]
    assert cli("diff", baseline, hip, *options).status == 0
    edited = write(hip.read_text().replace("s_swappc_b64", "s_nop 0\ns_swappc_b64"))
    assert cli("diff", baseline, edited, *options).status == 2


def test_conflicts_that_a_baseline_could_not_tell_do_not_fail_an_unchanged_kernel(cli, write):
    baseline, path = REPORT.with_name("report-1-unknown.json"), CASES / "faults" / "workgroup_id_modulo.s"
    run = cli("diff", baseline, path, "--fail-on-regression")
    assert (run.status, "store the baseline again" in run.words) == (0, True)
    edited = write(path.read_text().replace("s_endpgm", "s_nop 0\ns_endpgm"))
    assert cli("diff", baseline, edited, "--fail-on-regression").status == 2


def test_a_new_side_that_lacks_figures_is_undecided(cli):
    assert cli("diff", GEMM, REPORT, "--fail-on-regression", "--kernel", "gemm").status == 2


def test_the_stored_rules_still_pass_and_fail(cli):
    assert cli("check", GEMM, GLUON, "--rules", RULES).status == 0
    for good, worse in WORSE:
        builds = [worse if each == good else each for each in (GEMM, GLUON)]
        assert cli("check", *builds, "--rules", RULES).status == 1
