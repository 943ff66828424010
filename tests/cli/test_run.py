"""`amdgcn run` on one kernel of a file. Each workgroup of the sample adds 1,024 floats, up to n."""

import jsonschema
import numpy as np
import pytest

from amdgcn_tools.gate.report import report_schema

from support import CORPUS, corpus_file

ADD = corpus_file("vec_add-gfx950-t39")


def arguments(*values):
    return [word for place, value in enumerate(values) for word in ("--arg", f"{place}={value}")]


def test_buffers_come_from_files_and_are_saved(cli, tmp_path):
    x = np.arange(2048, dtype=np.float64).reshape(2, 1024)
    np.save(tmp_path / "x.npy", np.asfortranarray(x))
    given = arguments(f"f32:{tmp_path / 'x.npy'}", "f32[2048]=0.5", "f32[2,1024]=-1", 2032)
    done = cli("run", "--grid", "2", ADD, "--kernel", "vec_add", *given, "--save", tmp_path / "out")
    assert done.status == 0 and "Faults none in 1 launch" in done.words, done.err
    np.testing.assert_array_equal(np.load(tmp_path / "out" / "2.npy"), np.where(x < 2032, x + 0.5, -1))


def test_bf16_is_saved_as_f32(cli, tmp_path):
    """The upper half of an f32 is a bf16, so the sum of the words is 2 in that half."""
    given = arguments("f32[1024]=1", "f32[1024]=1", "bf16[2048]", 1024)
    assert cli("run", ADD, "--grid", "1", *given, "--save", tmp_path).status == 0
    assert np.load(tmp_path / "2.npy").tolist() == [0, 2] * 1024


def test_a_fault_is_a_finding_and_saves_nothing(cli, tmp_path):
    given = arguments("f32[1024]=random", "f32[1024]", "f32[1008]", 1024)
    done = cli("run", ADD, "--grid", "1", *given, "--json", "--save", tmp_path)
    jsonschema.validate(done.json, report_schema())
    (finding,) = done.kernel["findings"]
    assert (done.status, finding["id"], finding["source"]["line"]) == (1, "out-of-bounds", 36)
    assert not list(tmp_path.iterdir()) and "no buffer is saved" in done.err


def test_an_argument_that_is_left_out_is_a_fault(cli):
    done = cli("run", ADD, "--grid", "1", *arguments(*["f32[1024]"] * 3), "--json")
    assert done.status == 1 and "uninitialized-read" in [each["id"] for each in done.kernel["findings"]]


def test_nan_and_print(cli):
    given = ["run", ADD, "--grid", "1", *arguments("f32[1024]=3e38", "f32[1024]=2e38", "f32[1024]", 1024)]
    assert cli(*given).status == 0
    done = cli(*given, "--nan", "--print", "36")
    assert done.status == 1 and "error: nan" in done.words and "inf" in done.out.partition("Faults")[0]
    assert cli(*given, "--print", "9999").status == 2


def test_an_input_is_not_saved_over(cli, tmp_path):
    np.save(tmp_path / "2.npy", np.ones(1024, np.float32))
    given = arguments("f32[1024]", "f32[1024]", tmp_path / "2.npy", 1024)
    done = cli("run", ADD, "--grid", "1", *given, "--save", tmp_path)
    assert done.status == 2 and "it is an input" in done.err and np.load(tmp_path / "2.npy").all()


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "give a Triton script, or a file"),
        ([ADD], "pass --grid"),
        ([ADD, ADD, "--grid", "1"], "give one file"),
        (["missing.s", "--grid", "1"], "missing.s"),
        ([CORPUS, "--kernel", "vec_add", "--grid", "1"], "it holds 2 kernels"),
        ([ADD, "--grid", "1", "--kernel", "other"], "no kernel matches 'other'"),
        ([ADD, "--grid", "1", "--arg", "m=1"], "has no argument 'm'"),
        ([ADD, "--grid", "1", "--arg", "0"], "is not NAME=VALUE"),
        ([ADD, "--grid", "1", "--arg", "0=f17[4]"], "'f17' is not a type"),
        ([ADD, "--grid", "1", "--arg", "0=many"], "is not a value for --arg"),
        ([ADD, "--grid", "1", "--arg", "0=missing.npy"], "cannot read it"),
        ([ADD, "--grid", "1", "--arg", "3=f32[4]"], "it is no pointer"),
        ([ADD, "--grid", "1", "--print", "here"], "is not LINE"),
        ([ADD, "--grid", "1", "--time-limit", "0"], "invalid seconds"),
        ([ADD, "--grid", "1000000000", "--time-limit", "0.1", *arguments(0, 0, 0, 0)], "raise --time-limit"),
        ([__file__], "such as --target gfx942"),
        (["--target", "gfx942", "--grid", "1", __file__], "a script makes its own launches"),
    ],
)
def test_bad_usage_is_one_line(cli, words, complaint):
    done = cli("run", *words)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1) and complaint in done.err, done.err
