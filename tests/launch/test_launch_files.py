"""Every command takes launches from amdgcn.toml and from rocprofv3's kernel trace."""

import pytest

from amdgcn_tools.model import Function
from amdgcn_tools.names import short_names, symbols_labelled

from support import SAMPLES, llvm_tool

# reverse<2048> has 32 KiB of LDS, so a CU holds 2 workgroups. rotate has dynamic LDS.
HIP = SAMPLES / "clang" / "kernels-gfx942.s"
LAUNCHES = """\
[[rules]]
kernel = ["reverse<2048>", "rotate"]
workgroup_size = 128
"""
# The columns of rocprofv3 in ROCm 6, of rocprofv3 in ROCm 7, and of `rocpd convert`. The rows are made up.
START, SIZES = (
    "Kind,Agent_Id,Kernel_Id,Kernel_Name,Start_Timestamp,End_Timestamp",
    "Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z",
)
LDS_COLUMNS = ["Group_Segment_Size", "LDS_Block_Size", "Lds_Block_Size"]


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


def names(cli):
    return {
        each["demangled_name"] or each["name"]: each["name"]
        for each in cli("occupancy", HIP, "--json").json["kernels"]
    }


def trace(*rows, lds_column=LDS_COLUMNS[0]):
    lines = (f'"KERNEL_DISPATCH",2,7,"{name}",100,900,{rest}' for name, rest in rows)
    return "\n".join([f"{START},{lds_column},{SIZES}", *lines]) + "\n"


@pytest.mark.parametrize("command", ["report", "occupancy", "banks", "memory", "cycles", "audit", "cfg"])
def test_each_screen_says_where_its_launch_came_from(cli, write, monkeypatch, command):
    llvm_tool("llvm-cxxfilt")
    write(LAUNCHES, "amdgcn.toml")
    monkeypatch.chdir(write("", "build/empty").parent)
    run = cli(command, HIP, "--kernel", "reverse<2048>")
    assert (run.status, "launch: 128 threads, from ../amdgcn.toml:1" in run.out) == (0, True)


def test_a_mixed_library_gets_each_kernels_launch(cli, write):
    llvm_tool("llvm-cxxfilt")
    write(LAUNCHES, "amdgcn.toml")
    kernels = cli("occupancy", HIP, "--json").json["kernels"]
    assert [each["resources"]["workgroup_size"] for each in kernels] == [None, 128, 128, None]
    assert kernels[1]["launch"]["origins"] == {"workgroup_shape": "amdgcn.toml:1"}
    assert "The launch of 2 kernels is from amdgcn.toml." in cli("occupancy", HIP).words
    assert cli("check", HIP, "--kernel", "reverse<2048>", "--require", "waves_per_simd == 1").status == 0


def test_a_bad_rule_or_a_strangers_pyproject_stops_no_other_command(cli, write):
    write("not toml", "pyproject.toml")
    assert cli("occupancy", HIP).status == 0
    write('[[rules]]\nrequire = ["=>"]', "amdgcn.toml")
    assert (cli("occupancy", HIP).status, cli("check", HIP).status) == (0, 2)


@pytest.mark.parametrize("lds_column", LDS_COLUMNS)
def test_a_kernel_trace_gives_the_shape_the_grid_and_dynamic_lds(cli, write, lds_column):
    llvm_tool("llvm-cxxfilt")
    name = next(each for each in names(cli) if "rotate" in each)
    path = write(trace((name, "16384,16,8,1,1000,16,1"), lds_column=lds_column), "t.csv")
    run = cli("occupancy", HIP, "--kernel", "rotate", "--launches", "t.csv")
    assert (
        "16x8 threads, grid 63x2" in run.words
    )  # the trace counts threads, and the last workgroup is partial
    found = cli("occupancy", HIP, "--kernel", "rotate", "--launches", path, "--json").kernel
    assert found["resources"]["lds_bytes"] == (None if lds_column == "LDS_Block_Size" else 16384)


def test_a_rule_has_to_hold_in_each_traced_launch(cli, write):
    symbol = next(each for name, each in names(cli).items() if "2048" in name)
    rows = [
        (f"{symbol}.kd", f"32768,{size},1,1,4096,1,1") for size in (256, 128, 256, 512)
    ]  # 512 cannot launch
    write(trace(*rows), "runs/t.csv")
    write('kernel_traces = ["runs/t.csv"]', "amdgcn.toml")
    runs = [
        cli("check", HIP, "--kernel", symbol, "--require", f"waves_per_simd >= {least}") for least in (1, 2)
    ]
    assert [each.status for each in runs] == [0, 1]
    assert "from runs/t.csv:3" in runs[1].words


def test_init_names_the_trace_that_it_used(cli, write):
    write(trace((next(iter(names(cli))), "4096,64,1,1,64,1,1")), "t.csv")
    assert cli("check", "--init", HIP, "--launches", "t.csv").status == 0
    assert cli("occupancy", HIP, "--json").json["kernels"][0]["resources"]["workgroup_size"] == 64


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Name,Calls\nk,1\n", "t.csv:1: it has no column Kernel_Name"),
        (trace(("k", "0,256,1,1,512")), "t.csv:2: this dispatch is cut off"),
        (trace(("k", "0,0,1,1,512,1,1")), "t.csv:2: this dispatch"),
        (trace(), "lists no dispatch"),
    ],
)
def test_a_bad_trace_is_an_error(cli, write, text, message):
    run = cli("occupancy", HIP, "--launches", write(text, "t.csv"))
    assert (run.status, message in run.err) == (2, True)


def test_an_abridged_name_means_the_one_kernel_that_a_table_shows_by_it():
    long = "void ck::gemm<ck::Tile<256, {}, 64>, ck::half_t, ck::half_t, ck::RowMajor, true, false>(ck::Args)"
    full = {f"_Z{size}": long.format(size) for size in (128, 256)}
    shown = short_names(
        Function(symbol, "k.s", 1, (), {}, demangled_name=name) for symbol, name in full.items()
    )
    assert list(shown.values()) == ["gemm<128, ...>", "gemm<256, ...>"]
    assert symbols_labelled("gemm<256, ...>", full) == ["_Z256"]
