"""No output destroys a file that it should not, and what others write to as well is appended to."""

import argparse
import gzip
import importlib
import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

from amdgcn_tools.cli.main import COMMANDS
from amdgcn_tools.cli.output import OutputFile

from support import ROOT, SAMPLES, corpus_file

KERNEL = corpus_file("gluon_transpose_xor-gfx942-t39")
CHECK = ["check", "--require", "vgprs > 0"]
FILE_OPTIONS = [
    ["report", KERNEL, "--save"],
    ["report", KERNEL, "--html"],
    ["banks", KERNEL, "--svg"],
    ["memory", KERNEL, "--svg"],
    ["diff", KERNEL, KERNEL, "--markdown"],
    *([*CHECK, KERNEL, f"--{name}"] for name in ("junit", "sarif", "markdown")),
]
each_option = pytest.mark.parametrize("command", FILE_OPTIONS, ids=lambda words: words[0] + words[-1])
BASELINE = next((ROOT / "tests" / "compatibility").glob("*.json")).read_bytes()
PRECIOUS = {
    "a.s": b"; only a comment so far\n",
    "assembly.txt": KERNEL.read_bytes(),
    "powershell": KERNEL.read_text().encode("utf-16"),
    "pasted": b"=> 0x7f00 <k+8>:\tv_add_f32 v0, v1, v2\n",
    "late.log": b"PASSED\n" * 400_000 + b"// -----// AMDGCN Dump //----- //\n",
    "object.bin": KERNEL.with_suffix(".hsaco").read_bytes(),
    "library.dll": (SAMPLES / "libraries" / "windows.dll").read_bytes(),
    "a.s.gz": gzip.compress(KERNEL.read_bytes()),
    "kernel.f90": b"end\n",
    "kernel.py": b"x = 1\n",
    "amdgcn.toml": b"# rules\n",
    "rules": b'[[rule]]\nrequire = ["mfma"]\n',
    "k.json": KERNEL.with_suffix(".json").read_bytes(),
    "k.ttgir": KERNEL.with_suffix(".ttgir").read_bytes(),
}


def assert_refused(run, cause):
    """With nothing printed, since the work has not started."""
    assert (run.status, run.out, len(run.err.splitlines())) == (2, "", 1)
    assert cause in run.err


@each_option
def test_no_output_replaces_what_a_user_cannot_make_again(cli, write, command):
    for name, content in PRECIOUS.items():
        assert_refused(cli(*command, file := write(content, name)), f"{file}: it holds")
        assert file.read_bytes() == content


@each_option
def test_each_output_replaces_an_earlier_one_and_plain_text(cli, write, command):
    file = write("stale", "out")
    assert [cli(*command, file).status for _ in range(2)] == [0, 0]
    assert "stale" not in file.read_text()[:5]


@each_option
def test_only_a_baseline_replaces_a_baseline(cli, write, command):
    is_baseline = command[-1] == "--save"
    file = write(json.dumps(json.loads(BASELINE), sort_keys=True, indent=2).encode("utf-8-sig"), "base.json")
    before = file.read_bytes()
    assert (cli(*command, file).status, file.read_bytes() != before) == (0 if is_baseline else 2, is_baseline)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_refused_under_any_name(cli, write, tmp_path, link):
    baseline = write(BASELINE, "base.json")
    link(baseline, tmp_path / "other")
    assert_refused(cli("report", baseline, "--save", tmp_path / "other"), "it is an input")


def test_a_read_only_file_a_folder_and_a_loop_of_links(cli, write, tmp_path):
    file = write("kept", "kept.xml")
    file.chmod(0o444)
    (tmp_path / "loop").symlink_to("loop")
    for path, cause in [(file, "read-only"), (tmp_path, "a folder"), (tmp_path / "loop", "cannot write")]:
        assert_refused(cli(*CHECK, KERNEL, "--junit", path), cause)
    assert file.read_text() == "kept"


def test_names_that_are_no_files(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_refused(cli(*CHECK, KERNEL, "--junit", ""), "name is empty")
    assert (cli("banks", KERNEL, "--svg", "-").status, os.listdir()) == (2, [])


def test_two_outputs_do_not_share_a_file(cli, tmp_path):
    assert_refused(
        cli(*CHECK, KERNEL, "--junit", tmp_path / "out", "--sarif", tmp_path / "out"), "two outputs"
    )


@pytest.mark.parametrize(
    ("command", "suffix"), [(["cfg", "-v"], "dot"), (["cfg", "-f", "png"], "png"), (["pressure"], "svg")]
)
def test_numbered_outputs(cli, write, tmp_path, command, suffix):
    assert [cli(*command, KERNEL, "-o", f"{tmp_path}/new/").status for _ in range(2)] == [0, 0]
    assert os.listdir(tmp_path / "new") == [f"kernel-0.{suffix}"]
    shutil.copy(KERNEL, tmp_path / f"k.kernel-1.{suffix}")
    assert_refused(cli(*command, KERNEL, KERNEL, "-o", tmp_path / "k"), "it holds assembly")
    assert not (tmp_path / f"k.kernel-0.{suffix}").exists()


def test_a_step_summary_is_appended_to(cli, write, monkeypatch):
    summary = write("An earlier command ran s_endpgm\n", "summary")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    assert [cli(*CHECK, KERNEL, "--markdown", summary).status for _ in range(2)] == [0, 0]
    lines = summary.read_text().splitlines()
    assert (lines[0][:10], sum(line.startswith("## amdgcn check") for line in lines)) == ("An earlier", 2)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no /dev/stdout")
@pytest.mark.parametrize("mode", ["a", "w"])
def test_redirected_standard_output_is_appended_to(write, mode):
    log = write("", "log")
    with log.open(mode) as out:
        print("before", file=out, flush=True)
        command = [sys.executable, "-m", "amdgcn_tools", *CHECK, KERNEL, "--markdown", "/dev/stdout"]
        subprocess.run(command, stdout=out, check=True)
        print("after", file=out)
    text = log.read_text()
    assert text.startswith("before\n") and text.endswith("\nafter\n")
    assert text.index("vgprs > 0") < text.index("## amdgcn check")


def options_of(parser):
    for action in parser._actions:
        yield action
        for kind in action.choices.values() if isinstance(action, argparse._SubParsersAction) else ():
            yield from options_of(kind)


@pytest.mark.parametrize(
    "command", [name for name in (*COMMANDS, "occ") if find_spec(f"amdgcn_tools.cli.{name}")]
)
def test_every_option_that_names_an_output_is_guarded(command):
    parser = argparse.ArgumentParser()
    parser.set_defaults(command=command)
    importlib.import_module(f"amdgcn_tools.cli.{command}").configure(parser)
    unguarded = {
        action.dest
        for action in options_of(parser)
        if action.option_strings and action.metavar in ("FILE", "PREFIX")
        if not (isinstance(action.type, type) and issubclass(action.type, OutputFile))
    }
    assert unguarded <= {"rules", "launches"}  # inputs, though --init adds to the first
