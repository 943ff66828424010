"""The faults of `amdgcn run` in the formats of CI systems."""

import json
from xml.etree import ElementTree

import pytest

from amdgcn_tools.cli.main import main

from support import CASES


@pytest.mark.parametrize(
    ("kernel", "flags", "status", "case", "tags"),
    [
        ("share_early", [], 1, "lds-race", ["failure"]),
        ("share_fenced", [], 0, "faults == 0", []),
        ("share_early", ["--no-check"], 0, "faults == 0", ["error"]),
    ],
)
def test_junit_and_sarif_have_each_fault_and_no_false_pass(tmp_path, kernel, flags, status, case, tags):
    junit, sarif = tmp_path / "out.xml", tmp_path / "out.sarif"
    launch = ["--kernel", kernel, "--grid=1", "--workgroup-size=256", "--arg=0=f32[256]", "--arg=1=f32[256]"]
    assert (
        main(
            [
                "run",
                str(CASES / "hazards" / "lds-reuse.s"),
                *launch,
                *flags,
                f"--junit={junit}",
                f"--sarif={sarif}",
            ]
        )
        == status
    )
    (found,) = ElementTree.parse(junit).iter("testcase")
    assert (found.get("name"), [each.tag for each in found]) == (case, tags)
    results = json.loads(sarif.read_text())["runs"][0]["results"]
    assert [each["ruleId"] for each in results] == [case] * len(tags)
    assert [
        each["locations"][0]["physicalLocation"]["region"]["startLine"] for each in results if status
    ] == [150] * status
