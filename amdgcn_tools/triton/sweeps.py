"""For `amdgcn tune`: widens each launch by the values of `--set`, and reports its candidates."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from fnmatch import fnmatchcase
from itertools import product
from typing import Any

from amdgcn_tools.triton.candidates import Candidate, Outcome, compile_candidates, is_compiled, layers
from amdgcn_tools.triton.device import Device
from amdgcn_tools.triton.literals import literal
from amdgcn_tools.triton.no_gpu import first_that_fits


def _error_text(error: BaseException) -> str:
    """Triton's errors quote the source first, and those of a called function are chained."""
    while error.__cause__:
        error = error.__cause__
    lines = (
        str(getattr(error, "error_message", None) or "" if hasattr(error, "src") else error)
        .strip()
        .splitlines()
    )
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


def _described(outcome: Outcome) -> dict[str, Any]:
    config, scope = outcome.candidate.config, outcome.candidate.function.fn.__globals__
    return {
        "pre_hook": config and config.pre_hook and literal(config.pre_hook, scope),
        "settings": {name: literal(value, scope) for name, value in outcome.candidate.settings.items()},
        "hash": outcome.compiled and outcome.compiled.hash,
        "launch": outcome.launch,
        "error": outcome.error and _error_text(outcome.error),
    }


@dataclass(frozen=True)
class Sweep:
    device: Device
    send: Callable[[str, Any], None]
    values: Mapping[str, Sequence[Any]]  # by the name of a constexpr or an option
    globs: Sequence[str]  # of the kernels to rank

    def _is_chosen(self, function: Any) -> bool:
        return any(fnmatchcase(function.__name__, glob) for glob in self.globs)

    def _names(self, kernel: Any) -> list[str]:
        """What this kernel has of the swept names. A heuristic would overwrite the values that it sets."""
        from triton.backends.amd.compiler import HIPOptions

        *decorators, function = layers(kernel)
        known = {each.name for each in (*fields(HIPOptions), *(p for p in function.params if p.is_constexpr))}
        known -= {name for each in decorators for name in getattr(each, "values", ())}
        return [name for name in self.values if name in known and self._is_chosen(function)]

    def _widened(self, candidates: Sequence[Candidate], names: list[str]) -> list[Candidate]:
        widened = (
            replace(each, settings={**each.settings, **dict(zip(names, values, strict=True))})
            for each in candidates
            for values in product(*(self.values[name] for name in names))
        )
        return list({repr(sorted(each.settings.items())): each for each in widened}.values())

    def choose(self, candidates: Sequence[Candidate]) -> Outcome:
        """The program launches one of its own if it can, as a swept value need not suit its grid."""
        outcomes = self._ranked(candidates) if self._is_chosen(candidates[0].function) else []
        own = (compile_candidates([each], self.device)[0] for each in candidates)
        chosen = next(filter(self._fits, own), None)
        if outcomes:
            compiled = [each for each in outcomes if not each.error] or outcomes
            return first_that_fits([chosen, *compiled] if chosen else compiled)
        return first_that_fits([chosen or candidates[0].warm_up()])

    def _ranked(self, candidates: Sequence[Candidate]) -> list[Outcome]:
        """One that fails to compile is reported, and does not stop the script unless all do."""
        first = candidates[0]
        function, names = first.function, self._names(first.kernel)
        candidates = self._widened(candidates, names)
        outcomes = compile_candidates(
            candidates,
            self.device,
            lambda done, total: self.send("progress", [function.__name__, done, total]),
        )
        constants = [name for name in names if name in function.arg_names and len(self.values[name]) > 1]
        self.send(
            "candidates",
            {
                "kernel": function.__name__,
                "swept": names,
                "ignored_by_grid": [] if callable(first.kwargs["grid"]) else constants,
                "candidates": [*map(_described, outcomes)],
            },
        )
        return outcomes

    def _fits(self, outcome: Outcome) -> bool:
        limit = self.device.target.max_lds_bytes_per_workgroup
        return not outcome.error and outcome.compiled.metadata.shared <= limit

    def launcher(self, kernel: Any, grid: Any) -> Callable[..., Any]:
        """Replaces `kernel[grid]`, so that a kernel with no autotuner is swept too."""
        from triton.runtime.autotuner import Autotuner

        def launch(*args: Any, **kwargs: Any) -> Any:
            is_tuned = any(isinstance(each, Autotuner) for each in layers(kernel))
            if is_tuned or not is_compiled(kernel) or not self._names(kernel):
                return kernel.run(*args, grid=grid, warmup=False, **kwargs)
            return self.choose([Candidate(kernel, args, {**kwargs, "grid": grid}, {})]).candidate.launch()

        return launch
