"""The launch record: where its facts come from, and rules over several launches."""

import json
import shutil

import pytest

from amdgcn_tools import load
from amdgcn_tools.gate.settings_file import parse_settings
from amdgcn_tools.launch.given import Given
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.reading import Options, read_kernels

from support import CASES

# Each wave copies 64 floats from x + offset to y: 2 + 2 lines where the offset is a multiple of 32, and else
# 3 + 2. The recorded launches have the offsets 3 and 5.
COPY = CASES / "launches" / "kept_offsets_3_5"


@pytest.fixture
def copy_with(tmp_path):
    def with_offsets(*offsets):
        folder = shutil.copytree(COPY, tmp_path / "copy")
        file = folder / "copy.launches.json"
        launches = [{"grid": [1, 1, 1], "arguments": {"offset": each}} for each in offsets]
        file.write_text(json.dumps(json.loads(file.read_text()) | {"launches": launches}))
        return folder

    return with_offsets


def read(**options):
    (kernel,) = read_kernels(str(COPY / "copy.amdgcn"), Options(**options))
    return kernel


def test_each_fact_says_where_it_came_from():
    (table,) = parse_settings('version = 1\n[[rules]]\ngrid = [4, 2]\ngpu = "mi325x"\n', "amdgcn.toml").tables
    kernel = read(per_kernel=((table.selector, table.given),), given=Given(grid=(9, 1, 1)))
    assert [(each.grid, each.gpu, each.arguments) for each in kernel.launches] == [
        ((9, 1, 1), "MI325X", {2: 3}),
        ((9, 1, 1), "MI325X", {2: 5}),
    ]
    origins = {name: origin.words for name, origin in kernel.launches[0].origins.items()}
    assert (origins["grid"], origins["gpu"]) == ("the command line", "amdgcn.toml:2")
    assert (origins["arguments"], origins["dynamic_lds_bytes"]) == ("a recorded run", "the compiler")


def test_launches_that_the_user_makes_equal_are_one():
    assert [each.arguments for each in read(given=Given(arguments={"offset": 0})).launches] == [{2: 0}]


def test_launches_share_the_control_flow_and_no_answer():
    first, second = read().each_launch()
    assert first.cfg is second.cfg
    assert first.answers is not second.answers


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--grid=0", "not a number of workgroups"),
        ("--grid=1,2,3,4", "not a number of workgroups"),
        ("--gpu=H100", "choose from"),
        ("--gpu=MI355X", "copy is for gfx942"),
    ],
)
def test_a_launch_that_cannot_be_is_refused(cli, option, words):
    done = cli("occupancy", COPY, option)
    assert (done.status, words in done.err) == (2, True)


def test_the_grid_of_the_flag_reaches_the_occupancy():
    """MI300X has 304 CUs, and each holds at least one workgroup."""
    small, large = (occupancy_of(read(given=Given(grid=(size, 1, 1), gpu="MI300X"))) for size in (304, 10**8))
    assert (small.is_grid_resident, large.is_grid_resident) == (True, False)


def test_a_rule_fails_where_each_launch_breaks_it(cli):
    done = cli("check", COPY, "--require", "cache_lines <= 4")
    assert (done.status, "found 5" in done.words) == (1, True)


def test_one_bad_launch_fails_a_rule_and_is_named(cli, copy_with):
    folder = copy_with(0, 5, 32)
    done = cli("check", folder, "--require", "cache_lines <= 4")
    assert (done.status, "the launch with grid 1,1,1 and offset=5, of 3" in done.words) == (1, True)
    (kernel,) = load(folder)
    figure = kernel.figure("cache_lines")
    assert (figure.value, figure.at_least, figure.at_most) == (None, 4, 5)
    assert (kernel.check("cache_lines <= 4").status, kernel.check("cache_lines <= 5").status) == (
        "failed",
        "passed",
    )


def test_a_rule_passes_on_no_assumption_where_each_launch_meets_it(cli, copy_with):
    (result,) = cli("check", copy_with(0, 32), "--require", "cache_lines <= 4", "--json").json["checks"]
    assert (result["status"], result["assumed"]) == ("passed", None)


def test_first_rules_hold_for_each_launch(cli, copy_with, tmp_path):
    folder, rules = copy_with(0, 5), tmp_path / "amdgcn.toml"
    assert cli("check", folder, "--init", "--rules", rules, "--gpu", "MI300X").status == 0
    assert 'gpu = "MI300X"' in rules.read_text()
    assert cli("check", folder, "--rules", rules).status == 0
