"""Check results as JUnit XML: a suite for each kernel, and a case for each rule."""

from __future__ import annotations

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from amdgcn_tools.gate.words import CheckRun, place
from amdgcn_tools.show.text import printable

# An undecided rule is an error. As a skip, it would look like a pass.
_TAGS = {"failed": "failure", "undecided": "error"}


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    return SubElement(parent, tag, {name: printable(str(value)) for name, value in attributes.items()})


def _set_counts(element: Element) -> None:
    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        element.set(attribute, str(len(element.findall(f".//{tag}"))))


def junit_xml(run: CheckRun) -> str:
    root = Element("testsuites", name="amdgcn check")
    for title, kernel in run.titled(in_full=True):
        suite = _add(root, "testsuite", name=title)
        for result in kernel.results:
            path, line = run.anchor(kernel, result)
            case = _add(suite, "testcase", classname=title, name=result.rule, file=path.as_posix(), line=line)
            if not result:
                problem = _add(case, _TAGS[result.status], message=result.message, type=result.status)
                problem.text = f"{printable(result.message)}\nat {printable(place(result))}"
    if run.errors:
        suite = _add(root, "testsuite", name="input")
        for error in run.errors:
            case = _add(suite, "testcase", classname="input", name=error)
            _add(case, "error", message=error, type="input")
    for element in (root, *root):
        _set_counts(element)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
