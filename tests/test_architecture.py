"""The rules of docs/architecture.md that import-linter cannot see."""

import ast
import re
import string
from enum import unique
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import walk_packages

import pytest

import amdgcn_tools
from amdgcn_tools import causes
from amdgcn_tools.isa.opcodes import known_mnemonics
from amdgcn_tools.show.causes import worded, worded_for_python

from support import ROOT

ANALYSES = sorted(
    path
    for layer in ("flow", "lanes", "questions")
    for path in (ROOT / "amdgcn_tools" / layer).rglob("*.py")
    if not re.search(r"screen|picture|words|document|findings", str(path.relative_to(ROOT)))
)
MNEMONICS = "\n" + "\n".join(known_mnemonics())


def strings_in_code(path):
    tree = ast.parse(path.read_text())
    docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [node.value for node in constants if isinstance(node.value, str) and id(node) not in docstrings]


@pytest.mark.parametrize("path", ANALYSES, ids=lambda path: "/".join(path.parts[-2:]))
def test_an_analysis_names_no_opcode_and_no_flag(path):
    texts = strings_in_code(path)
    assert [text for text in texts if "_" in text and f"\n{text}" in MNEMONICS] == []
    assert [text for text in texts if re.search(r"--[a-z]", text)] == []


def test_every_cause_has_words_for_each_front_end():
    for module in walk_packages(amdgcn_tools.__path__, "amdgcn_tools."):
        if "(Cause)" in Path(find_spec(module.name).origin).read_text():
            import_module(module.name)
    families = causes.Cause.__subclasses__()
    assert len(families) > 10
    for kind in (kind for family in families for kind in unique(family)):  # equal words would be one kind
        template = kind.value
        if kind is causes.Common.SEVERAL:
            continue
        fields = [name for _, name, _, _ in string.Formatter().parse(template) if name]
        if not any(name[0].isdigit() for name in fields):
            assert worded(causes.Unknown(kind, line=1))
            assert worded_for_python(causes.Unknown(kind, line=1))


def test_each_front_end_names_its_own_option():
    unknown = causes.Unknown(causes.Common.NO_TARGET)
    assert worded(unknown) == "no target is named; pass --target"
    assert worded_for_python(unknown) == "no target is named; pass target="
