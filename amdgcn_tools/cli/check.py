"""Fail the build unless each kernel meets every rule.

Rules come from --require, --forbid and --rules. With none of these, they come
from the nearest amdgcn.toml, or from [tool.amdgcn] in pyproject.toml.

A rule is [loop.|loops.]NAME [OP NUMBER]; a bare name means > 0. "loop." looks
only at the main loop, and "loops." at each loop. NAME is one of:
  a mnemonic or glob  ds_read_b128 (matches gfx11's ds_load_b128 too), v_mfma_*
  a family            mfma, wmma, matrix, lds_read_b128, lds_read2_b64,
                      lds_write, vmem_load_b128, lds_dma, scratch, agpr_copy,
                      valu, transcendental, salu, wait, barrier
  a figure            listed below

Exit status: 0 all passed; 1 a rule failed; 2 bad input, or a rule is undecided.
"""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from amdgcn_tools.cli import options
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.output import (
    EXIT_FAILED,
    EXIT_OK,
    EXIT_UNDECIDED,
    OutputFile,
    complain,
    rendered,
    write_or_print,
)
from amdgcn_tools.document.common import error_json, settings_json
from amdgcn_tools.document.figure import Figure
from amdgcn_tools.errors import UsageError
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.evaluate import CheckedKernel, check_kernel
from amdgcn_tools.gate.report import SCHEMA_VERSION
from amdgcn_tools.gate.rules import parse_forbidden, parse_rule
from amdgcn_tools.gate.rules_file import PYPROJECT, RULES_FILE, RuleTable, find_rules_file, read_rules_file
from amdgcn_tools.gate.starter import starter_rules, take_readings
from amdgcn_tools.gate.words import CheckRun
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.given import Given
from amdgcn_tools.names import short_name
from amdgcn_tools.reading import Selector
from amdgcn_tools.show.causes import worded

_FILE_FORMATS = {"junit": "JUnit XML", "sarif": "SARIF 2.1.0", "markdown": "a Markdown summary"}


def _figure_help(figure: Figure) -> str:
    unit = f", in {figure.unit}" if figure.unit else ""
    return f"  {('[loop.]' if figure.scope == 'any' else '') + figure.name:22}{figure.subject}{unit}"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "figures:\n" + "\n".join(map(_figure_help, figures().values()))
    options.add_paths(parser)
    rules = parser.add_argument_group("rules")
    rules.add_argument("--require", action="append", default=[], metavar="RULE", help="what has to hold")
    rules.add_argument("--forbid", action="append", default=[], metavar="GLOB", help="what must not occur")
    rules.add_argument("--rules", action="append", default=[], metavar="FILE", help="a TOML file of rules")
    rules.add_argument(
        "--accept-new-opcodes",
        action="store_true",
        help="decide rules on code with opcodes that LLVM 22 lacks",
    )
    rules.add_argument(
        "--init", action="store_true", help=f"write rules that this build meets to {RULES_FILE} or --rules"
    )
    output = parser.add_argument_group("output", "A FILE of - is standard output, in place of the text.")
    output.add_argument("--json", action="store_true", help="print JSON")
    output.add_argument("--github", action="store_true", help="also print GitHub Actions annotations")
    for name, description in _FILE_FORMATS.items():
        output.add_argument(f"--{name}", type=OutputFile, metavar="FILE", help=f"write {description}")
    options.add_input_options(parser)


def _init(args: argparse.Namespace) -> int:
    if any(getattr(args, name) for name in ("require", "forbid", "json", "github", *_FILE_FORMATS)):
        raise UsageError("--init only writes rules; leave out --require, --forbid and the output options")
    if len(args.rules) > 1:
        raise UsageError("--init writes one file; give --rules only once")
    file = next(iter(args.rules), None) or RULES_FILE
    if Path(file).name == PYPROJECT:
        raise UsageError("--init writes a file of its own; name another with --rules", file)
    if os.path.lexists(file):
        raise UsageError("it exists already; remove it, or name another file with --rules", file)
    chosen = replace(options.input_options(args), per_kernel=((Selector(), Given(workgroup_size="max")),))
    batch = Batch(args.paths, chosen, partial(take_readings, args.accept_new_opcodes))
    text = starter_rules(chain.from_iterable(batch), chosen.given, args.accept_new_opcodes)
    if batch.errors:
        return EXIT_UNDECIDED
    if text is None:
        raise UsageError("these kernels have no known figure that is worth a rule; write rules by hand")
    write_or_print(file, text)
    if file != "-":
        print(rendered(f"Wrote {file}. Read it, and commit it beside the kernels."), end="")
    return EXIT_OK


def _rule_tables(args: argparse.Namespace) -> list[RuleTable]:
    given = (*map(parse_rule, args.require), *map(parse_forbidden, args.forbid))
    tables = [RuleTable(given)] if given else []
    for file in args.rules if args.rules or given else filter(None, [find_rules_file()]):
        tables += read_rules_file(file)
    if not any(table.rules for table in tables):
        raise UsageError(
            f"there is no rule to check; pass --require or --forbid, or write {RULES_FILE} with --init"
        )
    return tables


@dataclass(frozen=True)
class _Viewed:
    kernel: CheckedKernel
    tables: list[int]  # those that apply to it
    text: str


def _view(tables: Sequence[RuleTable], accepts_new_opcodes: bool, as_text: bool, kernel: Kernel) -> _Viewed:
    chosen = [index for index, table in enumerate(tables) if table.selector.matches(kernel.function)]
    accepts = accepts_new_opcodes or any(tables[index].accepts_new_opcodes for index in chosen)
    rules = (replace(rule, accepts_new_opcodes=accepts) for index in chosen for rule in tables[index].rules)
    checked = check_kernel(kernel, rules, worded)
    if not (as_text and checked.results):
        return _Viewed(checked, chosen, "")
    from amdgcn_tools.gate.screen import kernel_results
    from amdgcn_tools.show.terminal import heading

    return _Viewed(checked, chosen, rendered(heading(kernel.function), kernel_results(checked.results), ""))


def _unmatched(tables: Sequence[RuleTable], viewed: Sequence[_Viewed], is_narrowed: bool) -> list[UsageError]:
    """A table that applies to no kernel guards nothing. With --kernel, that is what the user asked for."""
    used = {index for each in viewed for index in each.tables}
    if not viewed or (is_narrowed and used):
        return []
    functions = (each.kernel.function for each in viewed)
    names = list(dict.fromkeys(f"{short_name(each)} on {each.target or 'no target'}" for each in functions))
    present = ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")
    return [
        UsageError(
            f"no kernel matches '{table.selector.kernel}' on target '{table.selector.target}'; "
            f"the input has {present}",
            table.file,
            table.line,
        )
        for index, table in enumerate(tables)
        if index not in used
    ]


def _json(outcome: CheckRun) -> str:
    checks = [
        asdict(result)
        | {"source": result.source and result.source._asdict()}
        | settings_json(kernel.function)
        for kernel in outcome.kernels
        for result in kernel.results
    ]
    errors = [error_json(error) for error in outcome.errors]
    return json.dumps({"schema": SCHEMA_VERSION, "checks": checks, "errors": errors}, indent=1)


def _formatted(name: str, outcome: CheckRun) -> str:
    if name == "junit":
        from amdgcn_tools.gate.ci.junit import junit_xml

        return junit_xml(outcome)
    if name == "sarif":
        from amdgcn_tools.gate.ci.sarif import sarif_log

        return sarif_log(outcome)
    from amdgcn_tools.gate.ci.markdown import checks_markdown

    return checks_markdown(outcome)


def _publish(args: argparse.Namespace, outcome: CheckRun) -> None:
    if args.json:
        print(_json(outcome))
    if args.github:
        from amdgcn_tools.gate.ci.github import github_annotations

        print(github_annotations(outcome), end="")
    for name in _FILE_FORMATS:
        if (file := getattr(args, name)) is not None:
            write_or_print(file, _formatted(name, outcome))


def _prints_text(args: argparse.Namespace) -> bool:
    documents = args.json + sum(getattr(args, name) == "-" for name in _FILE_FORMATS)
    if documents + args.github > 1:
        raise UsageError("only one format can go to standard output; write the others to files")
    return not documents


def run(args: argparse.Namespace) -> int:
    if args.init:
        return _init(args)
    as_text, tables = _prints_text(args), _rule_tables(args)
    # Even a rule on resources reads the code, where it is at hand: addresses and callees can overrule notes.
    per_kernel = tuple((table.selector, table.given) for table in tables if table.given != Given())
    is_optional = not any(rule.needs_code for table in tables for rule in table.rules)
    chosen = replace(options.input_options(args), per_kernel=per_kernel, code_is_optional=is_optional)
    batch = Batch(args.paths, chosen, partial(_view, tables, args.accept_new_opcodes, as_text))
    viewed = []
    for each in batch:
        print(each.text, end="")
        viewed.append(each)
    unmatched = _unmatched(tables, viewed, args.kernel is not None)
    for error in unmatched:
        complain(error)
    kernels = [each.kernel for each in viewed if each.kernel.results]
    if not kernels:
        if not unmatched and not batch.errors:
            complain("no rule applies to these kernels; add 'require' or 'forbid' to their table")
        return EXIT_UNDECIDED
    root = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve()
    outcome = CheckRun(kernels, [*batch.errors.values(), *unmatched], root, Path.cwd())
    if as_text:
        unchecked = len(viewed) - len(kernels)
        print(outcome.tally() + (f"; no rule applies to {unchecked} more" if unchecked else ""))
    _publish(args, outcome)
    statuses = {result.status for kernel in kernels for result in kernel.results}
    if outcome.errors or "undecided" in statuses:
        return EXIT_UNDECIDED
    return EXIT_FAILED if "failed" in statuses else EXIT_OK
