"""The grammar, the cache in front of it, and assembler arithmetic."""

import random
from functools import reduce

import pytest

from amdgcn_tools.errors import InputError
from amdgcn_tools.inputs import ReadOptions, read_text
from amdgcn_tools.limits import MAX_EXPRESSION_DEPTH
from amdgcn_tools.model import Expression, Operation, Register, Symbol
from amdgcn_tools.parse.comments import code_of
from amdgcn_tools.parse.grammar import grammar_checksum, stored_tables
from amdgcn_tools.parse.statements import CACHE, parse_statement, parse_whole

from support import CORPUS, snippet, snippet_kernel


def v(first, size=1, half=""):
    return Register("v", first, size, half)


def plain_instruction(text):
    parse_statement(text.split()[0])  # the first use of a mnemonic takes the long way
    found = CACHE[f"\t{text}"]
    return found if isinstance(found, Operation) else None


def meaning(op):
    return op and (op.mnemonic, op.operands, dict(op.modifiers), meaning(op.partner))


@pytest.mark.parametrize(
    ("text", "operands", "modifiers"),
    [
        ("ds_read_b128 v[4:7], v1 offset:0x40", (v(4, 4), v(1)), {"offset": 64}),
        ("ds_read_b32 v4, v1, offset: 8 * 4", (v(4), v(1)), {"offset": 32}),
        ("v_accvgpr_read_b32 v0, acc[3]", (v(0), Register("a", 3)), {}),
        ("v_add_f16 v0.h, v1.l, -1.5", (v(0, half="h"), v(1, half="l"), -1.5), {}),
        ("v_add_f32 v0, -|v1|, v2", (v(0), Expression("-", (Expression("abs", (v(1),)),), 2), v(2)), {}),
        (
            "v_mov_b32_dpp v0, v1 quad_perm:[1,0,3,2]",
            (v(0), v(1)),
            {"quad_perm": Expression("[]", (1, 0, 3, 2))},
        ),
        ("v_mov_b32_sdwa v0, v1 src0_sel:BYTE_1", (v(0), v(1)), {"src0_sel": Symbol("BYTE_1")}),
        ("buffer_load_dword v1, s[4:7], 0 offen lds", (v(1), Register("s", 4, 4), 0), {"offen": 1, "lds": 1}),
        ("v_fma_f32 v0, |-2.0|, v1, v2", (v(0), Expression("abs", (-2.0,)), v(1), v(2)), {}),
        ("image_load a16, v1, s[0:7] a16", (Register("a", 16), v(1), Register("s", 0, 8)), {"a16": 1}),
        ("ds_read_b32 v0, v1, gds", (v(0), v(1)), {"gds": 1}),
        ("s_mov_b32 ttmp9, 010", (Register("ttmp", 9), 8), {}),
    ],
)
def test_operands_and_modifiers(text, operands, modifiers):
    op = parse_statement(text).op
    assert (op.operands, op.modifiers) == (operands, modifiers)


def test_a_dual_instruction_is_one_line_with_two_halves():
    op = parse_statement("v_dual_mov_b32 v0, 1 :: v_dual_add_f32 v1, v2, v3").op
    assert (op.operands, op.partner.mnemonic) == ((v(0), 1), "v_dual_add_f32")


# As GNU as has it: bit operators bind tighter than sums, division truncates, and true is -1.
@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * 3", 7),
        ("1 + 2 & 2", 3),
        ("1 << 2 + 1", 5),
        ("-7 / 2", -3),
        ("-7 % 2", -1),
        ("2 > 1", -1),
        ("4 -1", 3),
        ("max(3, 9, 4)", 9),
    ],
)
def test_arithmetic(text, value):
    assert parse_statement(f"s_mov_b32 s0, {text}").op.operands[1] == value


def test_the_cache_of_words_changes_no_result():
    files = [*CORPUS.glob("*-t39/*.amdgcn")][::4]
    lines = {code_of(line) for file in files for line in file.read_text().splitlines()}
    instructions = sorted(
        line for line in lines if line.startswith(("v_", "s_", "ds_", "buffer_", "global_"))
    )
    assert len(instructions) > 3000
    for text in instructions[::2]:
        whole = meaning(parse_whole(text).op)
        assert meaning(parse_statement(text).op) == whole, text
        assert meaning(plain_instruction(text)) in (None, whole), text
    assert sum(plain_instruction(text) is not None for text in instructions) > 0.8 * len(instructions)


@pytest.mark.parametrize(
    "text",
    [
        "v_add_u32 v0, 4 -1",
        "s_branch 12",
        "v_mov_b32 v0, v1;x",
        "v_mov_b32 v0, n",
        "s_nop 0 :: s_nop 1",
        "v_x : s_nop 0",
        "v_x =1",
    ],
)
def test_what_only_looks_plain_is_left_to_the_grammar(text):
    assert plain_instruction(text) is None


@pytest.mark.parametrize(
    "word", [".LBB12_345", "v1", "v1234567890", "v12x", "s1.l", "m1", "1b", "2D", "0x1f", "1e5"]
)
def test_a_word_means_what_the_grammar_says_whatever_its_digits(word):
    text = f"image_load v0 dim:{word}" if word == "2D" else f"s_mov_b32 s0, {word}"
    assert meaning(parse_statement(text).op) == meaning(parse_whole(text).op)


def test_the_cache_and_the_grammar_agree_on_any_mix_of_words():
    words = ["v1", "a16", "s[0:1]", "-1", "-v2", "off", "vcc", "glc", "x", "offset:8", "offset:010"]
    words += ["offset:09", ":8", "v1:8", "op_sel:[0,1]", "vmcnt(0)", "|v3|", "(1)", "0.5", "+", "", "; v4"]
    draw = random.Random(0)

    def outcome(parse, text):
        try:
            return meaning(parse(text).op)
        except InputError:
            return None

    for _ in range(3000):
        parts = (draw.choice(words) + draw.choice([", ", " ", ","]) for _ in range(draw.randrange(5)))
        line = f"{draw.choice(['v_mov_b32', 'image_load'])} {''.join(parts)}".strip(", ")
        whole = outcome(parse_whole, code_of(line))
        assert outcome(parse_statement, code_of(line)) == whole, line
        assert meaning(plain_instruction(line)) in (None, whole), line


def test_the_stored_tables_are_those_of_the_grammar():
    assert stored_tables()["checksum"] == grammar_checksum(), "run python -m amdgcn_tools.parse.grammar"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("v_mov_b32 v[3:1], 0", "no register"),
        ("v_mov_b32 v[0:99999999], 0", "no register"),
        ("s_mov_b32 s0, 1 / 0", "no value"),
        ("v_mov_b32 v0, (1", "end of line"),
    ],
)
def test_a_bad_statement_is_our_own_error(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_statement(text)


def test_symbols_have_the_value_of_their_place():
    kernel = snippet_kernel("""
        .set vgprA, 8
        ds_read_b64 v[vgprA+2:vgprA+2+1], v0 // ds_read_b32 v0, v0
        vgprA = vgprA + 8
        ds_read_b64 v[vgprA+2:vgprA+2+1], v0 /* ds_read_b32 v0, v0 */
        # ds_read_b32 v0, v0
        s_endpgm""")
    assert [item.op.operands[:1] for item in kernel.function.instructions] == [(v(10, 2),), (v(18, 2),), ()]


def test_a_line_that_does_not_parse_is_counted_and_reported(cli, write):
    file = write(snippet("ds_read_b128 v[0:3, v4\ns_endpgm"))
    run = cli("audit", file, "--json")
    assert (run.status, run.kernel["mnemonics"]["ds_read_b128"]) == (2, 1)
    assert f"{file}:5: cannot parse" in run.err
    assert cli("check", file, "--require", "ds_read_b128").status == 2


def test_next_years_instruction_is_counted(cli, write):
    run = cli(
        "audit", write(snippet("warp_shuffle_b32 v0, v1 mode:3\ns_nop 0\ns_endpgm", "gfx1400")), "--json"
    )
    assert (run.status, run.kernel["mnemonics"]["warp_shuffle_b32"]) == (0, 1)


@pytest.mark.parametrize("form", ["({})", "-{}", "abs({})"])
def test_the_nesting_limit_holds_for_numbers_too(form):
    def nested(depth):
        return "s_mov_b32 s0, " + reduce(lambda inner, _: form.format(inner), range(depth), "0")

    assert parse_statement(nested(MAX_EXPRESSION_DEPTH)).op
    with pytest.raises(InputError, match="nested more than"):
        parse_statement(nested(MAX_EXPRESSION_DEPTH + 1))


@pytest.mark.parametrize("innermost", ["0", "row"])
def test_a_register_is_no_registers_number(innermost):
    with pytest.raises(InputError, match="cannot be a register"):
        parse_statement("v_mov_b32 v0, " + "v[1+" * 50 + innermost + "]" * 50)


def test_the_calls_through_which_a_line_was_inlined():
    kernel = snippet_kernel("""
        .file 1 "/src" "a.py"
        .loc 1 12 3 ; a.py:12:3 @[ b.py:40:1 @[ a.py:7:9 ] ]
        s_nop 0
        .loc 1 12 3 ; a.py:12:3
        s_endpgm""")
    inlined, direct = (item.source for item in kernel.function.instructions)
    assert (inlined.callers, direct.callers) == ((("b.py", 40), ("/src/a.py", 7)), ())
    assert len({inlined, direct}) == 1


def test_instructions_keep_their_addresses():
    (function,) = read_text(
        "s_nop 0 // 000000001600: BF800000\ns_endpgm // 000000001604: BF810000", "k", ReadOptions()
    )
    assert [item.address for item in function.instructions] == [0x1600, 0x1604]
