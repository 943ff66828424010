"""Fail the build unless each kernel meets every rule.

Rules come from --require, --forbid and --rules. With none of these, they come
from the nearest amdgcn.toml, or from [tool.amdgcn] in pyproject.toml.

A rule is [SCOPE.]NAME [OP NUMBER]; a bare name means > 0. With no SCOPE it is
about the whole kernel. SCOPE is one of:
  loop                the main loop
  main                the same, or if it has no NAME, the code around it
  loops, any_loop     each loop; at least one loop
  loop@FILE:LINE      the loop that has code from that source line
NAME is one of:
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
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.cache import kept
from amdgcn_tools.cli import options
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.launches import Labels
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
from amdgcn_tools.gate.evaluate import CHECK_RECORDS, CheckedKernel, check_kernel
from amdgcn_tools.gate.report import SCHEMA_VERSION
from amdgcn_tools.gate.rules import Rule, parse_forbidden, parse_rule, table_rules
from amdgcn_tools.gate.settings_file import RULES_FILE, Table, find_settings_file, read_settings_file
from amdgcn_tools.gate.words import CheckRun, kernel_titles
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.names import short_name
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.text import first_few, listed

_FILE_FORMATS = {"junit": "JUnit XML", "sarif": "SARIF 2.1.0", "markdown": "a Markdown summary"}


class _Ruled(NamedTuple):
    table: Table
    rules: Sequence[Rule]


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
    rules.add_argument(
        "--update", action="store_true", help="rewrite the rules that --init wrote, for this build"
    )
    output = parser.add_argument_group("output", "A FILE of - is standard output, in place of the text.")
    output.add_argument("--json", action="store_true", help="print JSON")
    output.add_argument("--github", action="store_true", help="also print GitHub Actions annotations")
    output.add_argument("--diagnostics", action="store_true", help="print failures as a compiler does")
    for name, description in _FILE_FORMATS.items():
        output.add_argument(f"--{name}", type=OutputFile, metavar="FILE", help=f"write {description}")
    options.add_input_options(parser)


def _tables(args: argparse.Namespace, labels: Labels) -> list[_Ruled]:
    given = [*map(parse_rule, args.require), *map(parse_forbidden, args.forbid)]
    tables = [_Ruled(Table(()), given)] if given else []
    for file in args.rules if args.rules or given else filter(None, [find_settings_file()]):
        own = read_settings_file(file).tables
        if not own:
            raise UsageError("it has no [[rules]] table; 'amdgcn check --init PATH' writes some", file)
        tables += (_Ruled(labels.table(each), table_rules(each)) for each in own)
    if not any(each.rules for each in tables):
        raise UsageError(
            f"there is no rule to check; pass --require or --forbid, or write {RULES_FILE} with --init"
        )
    return tables


class _Viewed(Struct, frozen=True):
    kernel: CheckedKernel
    tables: list[int]  # those that apply to it
    text: str


def _view(tables: Sequence[_Ruled], accepts_new_opcodes: bool, as_text: bool, kernel: Kernel) -> _Viewed:
    chosen = [index for index, each in enumerate(tables) if each.table.selector.matches(kernel.function)]
    accepts = accepts_new_opcodes or any(tables[index].table.accepts_new_opcodes for index in chosen)
    rules = (replace(rule, accepts_new_opcodes=accepts) for index in chosen for rule in tables[index].rules)
    checked = check_kernel(kernel, rules, worded)
    if not (as_text and checked.results):
        return _Viewed(checked, chosen, "")
    from amdgcn_tools.gate.screen import kernel_results
    from amdgcn_tools.show.terminal import heading

    return _Viewed(checked, chosen, rendered(heading(kernel), kernel_results(checked.results), ""))


def _unmatched(tables: Sequence[_Ruled], viewed: Sequence[_Viewed], is_narrowed: bool) -> list[UsageError]:
    """A name that no kernel has guards nothing. With --kernel, that is what the user asked for."""
    if not viewed or (is_narrowed and any(each.tables for each in viewed)):
        return []
    functions = [each.kernel.function for each in viewed]
    names = list(dict.fromkeys(f"{short_name(each)} on {each.target or 'no target'}" for each in functions))
    errors = []
    for table, rules in tables:
        selector = replace(table.selector, excluded=())
        alone = {name: replace(selector, kernels=(name,)) for name in selector.kernels}
        missing = [f"'{name}'" for name, own in alone.items() if not any(map(own.matches, functions))]
        # One list of launches may serve several libraries, of which this input is one.
        if missing and (rules or len(missing) == len(alone)):
            on = " or ".join(f"'{each}'" for each in selector.targets)
            message = (
                f"no kernel matches {first_few(missing)} on target {on}; the input has {first_few(names)}"
            )
            errors.append(UsageError(message, table.file, table.line))
    return errors


def _uncovered(viewed: Sequence[_Viewed]) -> list[str]:
    titles = kernel_titles([each.kernel.function for each in viewed])
    return [title for title, each in zip(titles, viewed, strict=True) if not each.kernel.results]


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
    if args.diagnostics:
        from amdgcn_tools.gate.ci.diagnostics import check_diagnostics

        print(check_diagnostics(outcome), end="")
    if args.github:
        from amdgcn_tools.gate.ci.github import github_annotations

        print(github_annotations(outcome), end="")
    for name in _FILE_FORMATS:
        if (file := getattr(args, name)) is not None:
            write_or_print(file, _formatted(name, outcome))


def _prints_text(args: argparse.Namespace) -> bool:
    documents = args.json + args.diagnostics + sum(getattr(args, name) == "-" for name in _FILE_FORMATS)
    if documents + args.github > 1:
        raise UsageError("only one format can go to standard output; write the others to files")
    return not documents


def run(args: argparse.Namespace) -> int:
    if args.init or args.update:
        if any(getattr(args, name) for name in ("require", "forbid", "json", "github", *_FILE_FORMATS)):
            raise UsageError("--init only writes rules; leave out --require, --forbid and the output options")
        from amdgcn_tools.cli.init import write_rules

        return write_rules(args)
    as_text, tables = _prints_text(args), _tables(args, Labels(args.paths, options.flag_options(args).read))
    # Even a rule on resources reads the code, where it is at hand: addresses and callees can overrule notes.
    is_optional = not any(rule.needs_code for each in tables for rule in each.rules)
    chosen = replace(options.input_options(args, more_launches=args.rules), code_is_optional=is_optional)
    view = partial(_view, tables, args.accept_new_opcodes, as_text)
    batch = Batch(args.paths, chosen, kept(view, chosen, _Viewed, *CHECK_RECORDS, is_screen=as_text))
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
    outcome = CheckRun.here(kernels, [*batch.errors.values(), *unmatched])
    uncovered = _uncovered(viewed) if len(viewed) > len(kernels) else []
    if as_text:
        print(outcome.tally())
        print(rendered(f"No rule applies to {listed(uncovered)}.") if uncovered else "", end="")
    elif uncovered:
        complain(f"no rule applies to {listed(uncovered)}")
    _publish(args, outcome)
    statuses = {result.status for kernel in kernels for result in kernel.results}
    if outcome.errors or "undecided" in statuses:
        return EXIT_UNDECIDED
    return EXIT_FAILED if "failed" in statuses else EXIT_OK
