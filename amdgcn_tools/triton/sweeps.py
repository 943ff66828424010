"""For `amdgcn tune`: widens each launch by `--set` or by Triton's options, and reports the candidates."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from fnmatch import fnmatchcase
from itertools import product
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.targets import MAX_WORKGROUP_SIZE, Target
from amdgcn_tools.triton.candidates import Candidate, Outcome, compile_candidates, is_compiled, layers
from amdgcn_tools.triton.device import Device
from amdgcn_tools.triton.listeners import notify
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


def _option_values(compiled: Any, target: Target) -> dict[str, Sequence[int]]:
    """What is worth trying for each of Triton's options that can change this kernel's code."""
    warps, source = compiled.metadata.num_warps, compiled.asm.get("ttgir", "")
    has_dot, has_loop = "tt.dot" in source, "scf.for" in source
    has_mfma = has_dot and target.architecture.startswith("CDNA") and target.wave_sizes == (64,)
    most_warps = MAX_WORKGROUP_SIZE // compiled.metadata.warp_size
    values = {
        "num_warps": [each for each in (warps // 2, warps * 2) if 1 <= each <= most_warps],
        "num_stages": [1, 2, 3] * (has_dot and has_loop),
        "waves_per_eu": [0, 1, 2, 3, 4] * (has_dot or has_loop),
        "matrix_instr_nonkdim": [16, 32] * has_mfma,
        "kpack": [1, 2] * (has_mfma and target.honours_kpack),
    }
    return {name: own for name, own in values.items() if own}


def _record(outcomes: Iterable[Outcome]) -> None:
    """The command reads each kernel from what was recorded."""
    for each in outcomes:
        if not each.error:
            notify(each.compiled, each.launch)


def _described(outcome: Outcome, origin: Outcome | None = None) -> dict[str, Any]:
    """`origin` is the script's own candidate, from which this one was made."""
    config, scope = outcome.candidate.config, outcome.candidate.function.fn.__globals__
    return {
        "pre_hook": config and config.pre_hook and literal(config.pre_hook, scope),
        "settings": {name: literal(value, scope) for name, value in outcome.candidate.settings.items()},
        "hash": outcome.compiled and outcome.compiled.hash,
        "launch": outcome.launch,
        "error": outcome.error and _error_text(outcome.error),
        "origin": origin and origin.compiled and {"hash": origin.compiled.hash, "launch": origin.launch},
    }


class Sweep(Struct, frozen=True):
    device: Device
    send: Callable[[str, Any], None]
    values: Mapping[str, Sequence[Any]]  # by the name of a constexpr or an option
    globs: Sequence[str]  # of the kernels to rank
    _tried: set[str] = set()  # the launches whose options were tried

    def _is_chosen(self, function: Any) -> bool:
        return any(fnmatchcase(function.__name__, glob) for glob in self.globs)

    def _names(self, kernel: Any, wanted: Iterable[str]) -> list[str]:
        """What this kernel has of these names. A heuristic would overwrite the values that it sets."""
        from triton.backends.amd.compiler import HIPOptions

        *decorators, function = layers(kernel)
        known = {each.name for each in (*fields(HIPOptions), *(p for p in function.params if p.is_constexpr))}
        known -= {name for each in decorators for name in getattr(each, "values", ())}
        return [name for name in wanted if name in known and self._is_chosen(function)]

    def _widened(self, candidates: Sequence[Candidate], names: list[str]) -> list[tuple[Candidate, int]]:
        """Each with the place of the one that it was made from."""
        widened = (
            (replace(each, settings={**each.settings, **dict(zip(names, values, strict=True))}), place)
            for place, each in enumerate(candidates)
            for values in product(*(self.values[name] for name in names))
        )
        return list({repr(sorted(pair[0].settings.items())): pair for pair in widened}.values())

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
        function, names = first.function, self._names(first.kernel, self.values)
        widened = self._widened(candidates, names)
        outcomes = self._compiled([each for each, _ in widened])
        # Only a constexpr can change the output, and only a kernel with no autotuner has a present
        # configuration.
        needs_origins = first.config is None or any(name in function.arg_names for name in names)
        origins = self._compiled(candidates) if needs_origins else []
        _record(origins)
        constants = [name for name in names if name in function.arg_names and len(self.values[name]) > 1]
        self.send(
            "candidates",
            {
                "kernel": function.__name__,
                "swept": names,
                "ignored_by_grid": [] if callable(first.kwargs["grid"]) else constants,
                "candidates": [
                    _described(each, origins[place] if origins else None)
                    for each, (_, place) in zip(outcomes, widened, strict=True)
                ],
                "is_autotuned": first.config is not None,
            },
        )
        return outcomes

    def _compiled(self, candidates: Sequence[Candidate]) -> list[Outcome]:
        name = candidates[0].function.__name__
        return compile_candidates(
            candidates, self.device, lambda done, total: self.send("progress", [name, done, total])
        )

    def _try_options(self, present: Candidate) -> None:
        """One at a time, which takes a dozen compilations where all combinations would take hundreds."""
        (own,) = self._compiled([present])
        if own.error or (key := f"{own.compiled.hash} {own.launch}") in self._tried:
            return
        self._tried.add(key)
        values, function = _option_values(own.compiled, self.device.target), present.function
        # A kernel that takes an option as a constexpr may compute with it.
        names = [name for name in self._names(present.kernel, values) if name not in function.arg_names]
        settings = {name: getattr(own.compiled.metadata, name) for name in names}
        others = [
            replace(present, settings=settings | {name: value})
            for name in names
            for value in values[name]
            if value != settings[name]
        ]
        if others:
            outcomes = [replace(own, candidate=replace(present, settings=settings)), *self._compiled(others)]
            _record(outcomes)
            candidates = [_described(each, own) for each in outcomes]
            self.send("candidates", {"kernel": function.__name__, "tried": names, "candidates": candidates})

    def _fits(self, outcome: Outcome) -> bool:
        limit = self.device.target.max_lds_bytes_per_workgroup
        return not outcome.error and outcome.compiled.metadata.shared <= limit

    def launcher(self, kernel: Any, grid: Any) -> Callable[..., Any]:
        """Replaces `kernel[grid]`, so that a kernel with no autotuner is swept too."""
        from triton.runtime.autotuner import Autotuner

        def launch(*args: Any, **kwargs: Any) -> Any:
            is_tuned = any(isinstance(each, Autotuner) for each in layers(kernel))
            if not is_tuned and is_compiled(kernel) and self._is_chosen(layers(kernel)[-1]):
                present = Candidate(kernel, args, {**kwargs, "grid": grid}, {})
                if self._names(kernel, self.values):
                    return self.choose([present]).candidate.launch()
                if not self.values:
                    self._try_options(present)
            return kernel.run(*args, grid=grid, warmup=False, **kwargs)

        return launch
