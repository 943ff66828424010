"""Whatever comes in, the result is a picture or one line that says what to do."""

import json
import random
import re
import shlex

import pytest

from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.layout.kernel import read_kernel
from amdgcn_tools.layout.pasted import pasted_exhibit
from amdgcn_tools.parse.ttgir import read_dots
from amdgcn_tools.questions.layouts.picture import sheet

from support import CASES, corpus_file

ATTRIBUTES = [case["attribute"] for case in json.loads((CASES / "layouts.json").read_text())] + [
    "#ttg.slice<{dim = 1, parent = "
    "#ttg.linear<{register = [[0, 1], [1, 1]], lane = [[2, 0]], block = [[0, 2]]}>}>",
    "#ttg.padded_shared<[2:+1, 8:+2] {offset = [[0, 1], [0, 2], [2, 0], [1, 0]], block = []}>",
    "#ttg.amd_rotating_shared<{vec = 4, perPhase = 2, maxPhase = 8, order = [0, 1], CGALayout = [[0, 1]]}>",
    "#ttg.amd_wmma<{version = 2, warpsPerCTA = [2, 2], "
    "CTAsPerCGA = [2, 1], CTASplitNum = [2, 1], CTAOrder = [1, 0]}>",
]
NUMBERS = ["0", "1", "2", "3", "4", "16", "64", "1024", "-1", "16777216", "4294967296", "9" * 5000]
PIECES = [
    "",
    "[]",
    "[[]]",
    "{}",
    "true",
    "#x",
    "1, 1",
    "[1]",
    "parent",
    "slice",
    "dot_op",
    "shared",
    "linear",
    "\0",
]


def mutated(rng, text):
    tokens = re.findall(r"\[[\d, ]*\]|[0-9]+|[A-Za-z_]+|.", text, re.DOTALL) if rng.random() < 0.3 else None
    tokens = tokens or re.findall(r"[0-9]+|[A-Za-z_]+|.", text, re.DOTALL)
    places = [place for place, token in enumerate(tokens) if token[-1].isalnum() or len(token) > 1]
    for place in rng.choices(places, k=rng.randint(1, 2)):
        tokens[place] = rng.choice(NUMBERS if tokens[place].isdigit() else PIECES)
    return "".join(tokens)


def survives(function):
    """True for a result and False for an error of ours. Any other error fails the test."""
    try:
        function()
    except AmdgcnError as error:
        assert len(error.message) < 400
        return False
    return True


def draw_mutated_attribute(rng):
    shape = rng.choice([(64, 64), (64, 64), (4, 4), (1, 1), (4, 32, 32), (4,), (4096, 4096), None])
    element_type = rng.choice([None, "f4", "fp6", "fp64"])
    sheet([pasted_exhibit(mutated(rng, rng.choice(ATTRIBUTES)), shape, element_type, 32)])


def draw_mutated_ttgir(rng):
    entries = [
        "gluon_gemm_padded-gfx942-t39",
        "gemm_mxfp4-gfx950-t39",
        "gemm_wmma-gfx1250-t39",
        "bmm_3d-gfx942-t35",
    ]
    lines = corpus_file(rng.choice(entries), ".ttgir").read_text().splitlines()
    lines = [line for line in lines if re.search(r"^#[bms]|^#linear|local|tt\.dot|^module|^}", line)]
    for place in rng.sample(range(len(lines)), 3):
        lines[place] = mutated(rng, lines[place])
    survives(lambda: read_dots("\n".join(lines)))
    kernel = read_kernel("\n".join(lines))
    sheet(kernel.exhibits)
    if kernel.problems:
        raise kernel.problems[0]


def random_command(rng):
    sizes, types = [1, 2, 4, 16, 32, 64, 128, 256, 1024], ["fp16", "i8", "fp8", "fp6", "f4"]
    lds = {
        "--tensorShape": [f"{rng.choice(sizes)} {rng.choice(sizes)}"],
        "--kWidth": [4, 8, 16, 32],
        "--dtype": types,
        "--nonKDim": [32],
        "--banks": [64],
        "--access": ["read", "write", "dma"],
        "--lane": [3],
        "--element": ["1 1"],
        "--mnContig": ["", "--banks 64 --mfma-trans-load"],
        "--layout": [
            "swizzle",
            f"swizzle --swizzleVec {rng.choice(sizes)}",
            "padding",
            "padding --padInterval {} --padAmount {}".format(*rng.choices([-1, 0, 3, 96, *sizes], k=2)),
        ],
    }
    dot = {
        "--dotShape": [" ".join(map(str, rng.choices(sizes, k=rng.choice([3, 3, 4]))))],
        "--nonKDim": [32],
        "--dtypeA": [f"{name} --dtypeB {name}" for name in types],
        "--mfmaTrans": ["", "--scale"],
        "--warp": [1],
        "--warpsPerCTA": ["1 1", "8 8", "2 2 2"],
        "--tilesPerWarp": ["2 2", "1 64"],
        "--kWidth": [8, 16],
    }
    kind, options = rng.choice([("lds", lds), ("lds", lds), ("dot", dot)])
    return " ".join(
        [kind, *(f"{name} {rng.choice(values)}" for name, values in options.items() if rng.random() < 0.5)]
    )


@pytest.mark.parametrize(("draw", "count"), [(draw_mutated_attribute, 1000), (draw_mutated_ttgir, 40)])
def test_mutated_input_gives_a_result_or_our_error(draw, count):
    rng = random.Random(1)
    assert {survives(lambda: draw(rng)) for _ in range(count)} == {True, False}


def test_random_options_give_a_picture_or_one_line(cli, tmp_path):
    rng = random.Random(1)
    runs = [cli("layout", *random_command(rng).split(), "-o", tmp_path / "out.svg") for _ in range(80)]
    assert {(run.status, run.err.count("\n")) for run in runs} == {(0, 0), (2, 1)}


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("blocked -t 8 2", "must be 64 or 32"),
        ("blocked -s 1 3", "powers of two (1, 2, 4"),
        ("blocked --order 1 1", "as in [1, 0]"),
        ("blocked -b 64", "one number for each of the tensor's"),
        ("blocked -b 65536 65536", "at most 16,777,216 elements"),
        ("blocked --lane 64", "use 0 to 63"),
        ("blocked --warp 4", "use 0 to 3"),
        ("blocked --element 16 0", "within 16x64"),
        ("blocked -o picture.png", "-o picture.svg"),
        ("dot --kWidth 16", "use --kWidth 4 --kGroup 1 or --kWidth 8 --kGroup 1"),
        ("dot --dtypeA f4 --dtypeB f4 --kWidth 8", "use --kWidth 32 --kGroup 1"),
        ("dot --dtypeA fp8 --dtypeB fp8 --kWidth 8 --scale", "use --kWidth 16 --kGroup 2"),
        ("dot --dtypeA i8", "any two of fp8, bf8, fp6, bf6, f4"),
        ("dot --scale", "needs types among fp8"),
        ("dot --dotShape 32 32 8", "use 16, 32"),
        ("lds --mfma-trans-load", "add --mnContig --banks 64"),
        ("lds --padAmount 16", "need --layout padding"),
        ("lds --tensorShape 8 64 --access read", "one MFMA operand is 16x16"),
        ("lds --access dma --layout padding --padInterval 128", "a multiple of 256"),
        ("wmma --target gfx942", "use rdna3"),
        ("wmma --dtype fp8", "one of fp16, bf16, i8"),
        ("wmma --target gfx1250 --wave-size 64", "use --wave-size 32"),
        ("wmma --target gfx1250 --dtype fp8 --kDim 32", "use --kDim 64 or 128"),
        ("linear", "there are no bases"),
        ("linear --regBase [[0,2]]", "does not hold element [0, 1]"),
        ("linear --regBase [[0,1", "ends too early"),
        ("show '#ttg.nvidia_mma<{versionMajor = 2}>' --shape 16 16", "we know blocked, amd_mfma"),
        ("show '#ttg.dot_op<{opIdx = 0, parent = #mma}>' --shape 16 16", "put its line '#mma = ...' first"),
        ("show '#a = #ttg.slice<{dim = 0, parent = #a}>' --shape 16", "an alias names itself"),
        (f"show '{ATTRIBUTES[0]}'", "as in --shape 128 64"),
        ("show missing.ttgir", "missing.ttgir: cannot read it"),
    ],
)
def test_an_impossible_request_names_the_valid_choices(cli, command, advice):
    run = cli("layout", *shlex.split(command))
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert advice in run.err


@pytest.mark.parametrize(
    "text", ["[" * 9000 + "]" * 9000, "#ttg.slice<{dim=0,parent=" * 600 + "#x" + "}>" * 600]
)
def test_deep_nesting_is_an_error_of_ours(text):
    assert not survives(lambda: pasted_exhibit(f"#ttg.slice<{{dim = 0, parent = {text}}}>", (4,), None, 32))


def test_assembly_is_not_ttgir(cli):
    run = cli("layout", "show", corpus_file("vec_add-gfx942-t32"))
    assert (run.status, "not TTGIR" in run.err) == (2, True)


def test_a_folder_stands_for_its_only_ttgir(cli, tmp_path):
    file = corpus_file("gluon_gemm_xor-gfx942-t39", ".ttgir")
    assert cli("layout", "show", file.parent).out == cli("layout", "show", file).out != ""
    run = cli("layout", "show", tmp_path)
    assert (run.status, "it has no .ttgir files" in run.err) == (2, True)


def test_one_bad_layout_spoils_no_other(cli, write):
    text = corpus_file("gluon_gemm_plain-gfx942-t39", ".ttgir").read_text()
    run = cli("layout", "show", write(text.replace("#ttg.blocked", "#ttg.tiled", 1), "k.ttgir"))
    assert (run.status, run.err.count("\n")) == (2, 1)
    assert re.search(r"k\.ttgir:\d+: tiled is not a layout", run.err)
    assert "8 x ds_read_b128 24" in run.words
    assert "v_mfma_f32_16x16x16_f16" in run.words


def test_two_modules_do_not_mix_their_aliases(cli, write):
    plain, xor = (
        corpus_file(f"gluon_gemm_{name}-gfx942-t39", ".ttgir").read_text() for name in ("plain", "xor")
    )
    run = cli("layout", "show", write(plain + xor, "k.ttgir"))
    assert (run.status, run.out, "give one module" in run.err) == (2, "", True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(cli, write, encoding):
    path = corpus_file("gluon_gemm_plain-gfx942-t39", ".ttgir")
    saved = write(path.read_text().replace("\n", "\r\n").encode(encoding), "k.ttgir")
    assert cli("layout", "show", saved, "--json").out == cli("layout", "show", path, "--json").out
