"""The syntax of a rule: `[SCOPE.]NAME [OP VALUE]`. A bare name means `> 0`."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.document.figure import Figure
from amdgcn_tools.errors import UsageError
from amdgcn_tools.findings.document import findings_figure
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.settings_file import Table

COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
_RULE = re.compile(
    r"\s*(?P<scope>(?:loops?|any_loop|main|loop@[^:]{1,200}:[0-9]{1,9})\.)?"
    r"(?P<name>findings\.[\w*?-]{1,100}+|(?:[\w*?]|\[!?[\w-]{1,40}\]|(?<=\w)-(?=[a-z])){1,100}+)\s*"
    r"(?:(?P<comparison>[=!<>]=|[<>])\s*(?P<value>[0-9]{1,15}(?:\.[0-9]{1,15})?)\s*)?",
    re.ASCII,
)


class Rule(Struct, frozen=True):
    text: str  # as messages show it
    scope: str  # "" for the whole kernel, or as it is written: loop., loops., any_loop., main., loop@k.hip:7.
    name: str  # a figure, a family, a mnemonic or a glob
    comparison: str
    value: float
    file: str | None = None  # the rules file that it stands in
    line: int | None = None
    accepts_new_opcodes: bool = False

    def holds(self, found: float) -> bool:
        return COMPARISONS[self.comparison](found, self.value)

    @property
    def figure(self) -> Figure | None:
        """None for a count of instructions."""
        return figures().get(self.name) or findings_figure(self.name)

    @property
    def is_on_each_loop(self) -> bool:
        return self.scope in ("loops.", "any_loop.")

    @property
    def source_line(self) -> tuple[str, int] | None:
        """The file and the line by which it names a loop."""
        file, _, line = self.scope.partition("@")[2].rpartition(":")
        return (file, int(line[:-1])) if file else None

    @property
    def needs_code(self) -> bool:
        return not self.figure or self.figure.scope != "resources"


def parse_rule(text: str) -> Rule:
    """A rule to require."""
    found = _RULE.fullmatch(text)
    if found is None:
        raise UsageError(
            f"'{text}' is not a rule; write [loop.]NAME [OP NUMBER], as in 'loop.ds_read_b128 >= 16'"
        )
    name, scope = found["name"].lower(), found["scope"] or ""
    comparison, value = found["comparison"] or ">", found["value"] or "0"
    rule = Rule(f"{scope}{name} {comparison} {value}", scope, name, comparison, float(value))
    if rule.figure and scope and not rule.figure.in_loops:
        raise UsageError(f"'{name}' belongs to the whole kernel; write the rule '{text}' without '{scope}'")
    return rule


def parse_forbidden(glob: str) -> Rule:
    """The rule that nothing matches `glob`."""
    found = _RULE.fullmatch(glob)
    if found is None or found["comparison"]:
        raise UsageError(
            f"cannot forbid '{glob}'; give a name or a glob, as in 'scratch_*' or 'loop.ds_read_u16'"
        )
    rule = parse_rule(glob)
    return replace(rule, text=f"no {rule.scope}{rule.name}", comparison="==")


def table_rules(table: Table) -> list[Rule]:
    rules = []
    for text, is_forbidden, line in table.rules:
        try:
            rule = parse_forbidden(text) if is_forbidden else parse_rule(text)
        except UsageError as error:
            raise UsageError(error.message, table.file, line) from None
        rules.append(replace(rule, file=table.file, line=line))
    return rules
