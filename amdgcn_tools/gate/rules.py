"""The syntax of a rule: `[loop.|loops.]NAME [OP VALUE]`. A bare name means `> 0`."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from amdgcn_tools.document.figure import Figure
from amdgcn_tools.errors import UsageError
from amdgcn_tools.findings.document import findings_figure
from amdgcn_tools.gate.catalog import figures

COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
_RULE = re.compile(
    r"\s*(?P<scope>loops?\.)?(?P<name>findings\.[\w*?-]{1,100}+|(?:[\w*?]|\[!?[\w-]{1,40}\]|(?<=\w)-(?=[a-z])){1,100}+)\s*"
    r"(?:(?P<comparison>[=!<>]=|[<>])\s*(?P<value>[0-9]{1,15}(?:\.[0-9]{1,15})?)\s*)?",
    re.ASCII,
)


@dataclass(frozen=True)
class Rule:
    text: str  # as messages show it
    scope: str  # "" for the whole kernel, "loop." for the main loop, or "loops." for each loop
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
