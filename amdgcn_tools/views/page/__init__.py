"""The report as one HTML page that works offline. Its templates, styles and scripts are in `assets/`."""

from __future__ import annotations

from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from msgspec import Struct

from amdgcn_tools.causes import Unknown
from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.finding import cost_words
from amdgcn_tools.findings import find, unchecked
from amdgcn_tools.inputs.sources import SourceFiles, read_sources
from amdgcn_tools.isa.timing import LOADED_LATENCY_CYCLES
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.layout.kernel import read_kernel
from amdgcn_tools.names import full_name, short_name
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.cycles import words as cycle_words
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.picture import timeline_svg
from amdgcn_tools.questions.hazards.ask import hazards_of
from amdgcn_tools.questions.layouts.picture import kernel_pictures
from amdgcn_tools.questions.memory import words as memory_words
from amdgcn_tools.questions.memory.ask import memory_of
from amdgcn_tools.questions.memory.records import assumed
from amdgcn_tools.questions.occupancy import screen as occupancy
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.questions.operands import screen as operands
from amdgcn_tools.questions.operands.ask import main_verdict_of
from amdgcn_tools.questions.pressure.ask import live_vgprs_of, pressure_of
from amdgcn_tools.questions.time.ask import time_of, timed_launches
from amdgcn_tools.questions.time.words import opening_lines
from amdgcn_tools.show import text
from amdgcn_tools.show.causes import worded
from amdgcn_tools.views import block_words
from amdgcn_tools.views.cfg_column import draw_column, lay_out
from amdgcn_tools.views.page import plots
from amdgcn_tools.views.page.listing import cited_lines, column_chars, listing_data
from amdgcn_tools.views.page.margins import Column, access_groups, margin_columns
from amdgcn_tools.views.page.notes import CheckedRun, Notes
from amdgcn_tools.views.page.pictures import Pictures
from amdgcn_tools.views.page.rows import page_rows
from amdgcn_tools.views.page.table import Facts, table_facts
from amdgcn_tools.views.table import Query, summarize
from amdgcn_tools.views.time_shares import time_shares

_SCRIPTS = ("common.js", "graph.js", "listing.js", "search.js", "explorer.js", "page.js")

_LONGEST_LINES, _LEAST_SHARE = 5, 0.01

_CHECK_LABELS = {
    "missing_waits": "Missing waits", "hazards": "Wait states", "lds_races": "LDS races",
    "register_overruns": "Overruns",
}  # fmt: skip


class KernelPage(Struct, frozen=True):
    """One kernel's part of the page. Unlike the kernel, it is small enough to keep, and it pickles."""

    facts: Facts
    html: Markup
    pictures: Mapping[str, str]


def _shown(value: object) -> object:
    value = worded(value) if isinstance(value, Unknown) else value
    return value if isinstance(value, Markup) or not isinstance(value, str) else text.printable(value)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__, "assets"),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"number": text.number, "plural": text.plural, "listed": text.listed}
    environment.globals |= {
        "cost_words": cost_words,
        "count_lines": block_words.count_lines,
        "full_name": full_name,
        "short_name": short_name,
        "words": cycle_words,
        "memory_words": memory_words,
        "loaded_latency_cycles": LOADED_LATENCY_CYCLES,
        "check_labels": _CHECK_LABELS,
        "memory_assumed": assumed,
        "place": text.place,
        "plots": plots,
        "product_sentence": operands.product_sentence,
    }
    questions = (banks_of, hazards_of, main_verdict_of, memory_of, occupancy_of, pressure_of)
    environment.globals |= {each.__name__: each for each in questions}
    return environment


def _asset(name: str) -> str:
    return files(__name__).joinpath("assets", name).read_text("utf-8")


def _layouts(ttgir: str | None, pictures: Pictures) -> tuple[list[tuple[str, str]], Sequence[AmdgcnError]]:
    """The title and key of each picture, and why there are no more."""
    if ttgir is None:
        return [], ()
    try:
        kernel = read_kernel(ttgir)
    except AmdgcnError as error:
        return [], [error]
    return [(title, pictures.add(svg)) for title, svg in kernel_pictures(kernel)], kernel.problems


def _longest_lines(kernel: Kernel, source_files: SourceFiles) -> list[tuple[float, int, str]]:
    """Of a single launch: each source line's share of the time, its longest instruction and its name."""
    if kernel.launches[1:] or isinstance(time_of(kernel), Unknown) or not (found := time_shares(kernel)):
        return []
    shares, lines = found.by_position, defaultdict[str, list[int]](list)
    for position, item in enumerate(kernel.function.instructions):
        if position not in shares:
            continue
        lines[str(source_files.own_frames(item.source)[0]) if item.source else item.op.mnemonic].append(
            position
        )
    totals = [
        (sum(map(shares.__getitem__, own)), max(own, key=shares.__getitem__), name)
        for name, own in lines.items()
    ]
    return [each for each in sorted(totals, reverse=True)[:_LONGEST_LINES] if each[0] >= _LEAST_SHARE]


def _explorer(
    kernel: Kernel, source_folders: Sequence[str], margin: Sequence[Column], *, is_callee: bool
) -> Markup:
    sources, columns = read_sources(kernel.function, source_folders), [each for each in margin if each.cells]
    cited = cited_lines(sources)
    code = listing_data(kernel, sources, cited, columns)
    html = (
        _environment()
        .get_template("explorer.html")
        .render(
            graph=Markup(draw_column(kernel, lay_out(kernel)).markup),
            code=code,
            columns=columns,
            column_chars=column_chars(code, columns),
            sources=sources,
            cited=cited,
            is_callee=is_callee,
        )
    )
    return Markup(html)


def kernel_section(
    source_folders: Sequence[str], query: Query, kernel: Kernel, run: CheckedRun | None = None
) -> KernelPage:
    function, pictures, facts = (
        kernel.function,
        Pictures(),
        table_facts(kernel, summarize(query, kernel), run),
    )
    has_code = bool(function.instructions) and not function.code_missing
    shown = cycles_of(kernel).shown() if has_code else ()
    notes = Notes(kernel, run.faults if run else ())
    columns = [*margin_columns(kernel, pictures), notes.column(0)] if has_code else []
    layouts, layout_problems = _layouts(function.build.ttgir, pictures)
    html = (
        _environment()
        .get_template("kernel.html")
        .render(
            kernel=kernel,
            cells=facts.cells,
            notes=notes,
            run=run,
            files=(source_files := SourceFiles(function, source_folders)),
            time_lines=list(opening_lines(timed_launches(kernel))),
            longest_lines=_longest_lines(kernel, source_files),
            findings=find(kernel),
            unchecked=unchecked(kernel),
            headline=occupancy.headline(occupancy_of(kernel)).plain,
            occupancy_notes=occupancy.occupancy_notes(
                resources_of(kernel), occupancy_of(kernel), live_vgprs_of(kernel)
            ),
            explorer=_explorer(kernel, source_folders, columns, is_callee=False) if has_code else None,
            callees=[
                (callee.function, _explorer(callee, source_folders, [notes.column(index)], is_callee=True))
                for index, callee in enumerate(notes.functions[1:], 1)
            ],
            line_cells=(lines := next((each.cells for each in columns if each.name == "lines"), {})),
            access_groups=access_groups(kernel, lines) if lines else [],
            loops=[(timed, pictures.add(timeline_svg(kernel, timed))) for timed in shown],
            layouts=layouts,
            layout_problems=layout_problems,
        )
    )
    return KernelPage(facts, Markup(html), pictures.packed)


def page(sections: Sequence[KernelPage], errors: Sequence[AmdgcnError], query: Query) -> str:
    rows = page_rows([section.facts for section in sections], query)
    script = "\n".join(map(_asset, _SCRIPTS))
    template = _environment().get_template("page.html")
    return template.render(
        rows=rows,
        kernels=[sections[row.index].html for row in rows],
        errors=[str(error) for error in errors],
        pictures={key: data for section in sections for key, data in section.pictures.items()},
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        version=version("amdgcn-tools"),
    )
