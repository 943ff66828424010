"""Fail the build unless each kernel meets every rule.

A rule is [loop.]NAME [OP NUMBER]; a bare name means > 0. "loop." looks only at
the main loop. NAME is one of:
  a mnemonic or glob  ds_read_b128 (matches gfx11's ds_load_b128 too), v_mfma_*
  a family            mfma, wmma, matrix, lds_read_b128, lds_read2_b64,
                      lds_write, vmem_load_b128, lds_dma, scratch, agpr_copy
  a figure            vgprs, agprs, sgprs, spills, vgpr_spills, sgpr_spills,
                      scratch_bytes, lds_bytes, workgroup_size, waves_per_simd,
                      peak_vgprs, bank_conflicts, k_width, lds_bypass

Exit status: 0 all passed; 1 a rule failed; 2 bad input, or a rule is undecided.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

from amdgcn_tools.checks.evaluate import CheckResult, evaluate_all
from amdgcn_tools.checks.rules import Rule, parse_forbidden, parse_rule
from amdgcn_tools.cli import options
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.output import EXIT_FAILED, EXIT_OK, EXIT_UNDECIDED, rendered
from amdgcn_tools.document import SCHEMA_VERSION
from amdgcn_tools.document.common import source_json
from amdgcn_tools.errors import UsageError
from amdgcn_tools.render.checks import kernel_results, tally
from amdgcn_tools.render.terminal import heading
from amdgcn_tools.report.kernel import Report


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    parser.add_argument(
        "--require", action="append", default=[], metavar="RULE", help="a rule that has to hold"
    )
    parser.add_argument("--forbid", action="append", default=[], metavar="GLOB", help="what must not occur")
    options.add_json(parser)
    options.add_input_options(parser)


def _view(rules: Sequence[Rule], as_json: bool, report: Report) -> tuple[list[CheckResult], str]:
    results = evaluate_all(rules, report)
    return results, "" if as_json else rendered(heading(report.function), kernel_results(results), "")


def run(args: argparse.Namespace) -> int:
    rules = [*map(parse_rule, args.require), *map(parse_forbidden, args.forbid)]
    if not rules:
        raise UsageError("there is no rule to check; pass --require RULE or --forbid GLOB")
    chosen = options.input_options(args, needs_code=any(rule.needs_code for rule in rules))
    batch = Batch(args.paths, chosen, partial(_view, rules, args.json))
    results: list[CheckResult] = []
    kernels = 0
    for kernel_results_, text in batch:
        results += kernel_results_
        kernels += 1
        print(text, end="")
    if results and args.json:
        entries = [asdict(result) | {"source": source_json(result.source)} for result in results]
        print(json.dumps({"schema": SCHEMA_VERSION, "checks": entries}, indent=1))
    elif results:
        print(tally(results, kernels))
    statuses = {result.status for result in results}
    if batch.errors or "undecided" in statuses:
        return EXIT_UNDECIDED
    return EXIT_FAILED if "failed" in statuses else EXIT_OK
