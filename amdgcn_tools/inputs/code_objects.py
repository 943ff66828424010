"""The functions of one code object. Only their instructions need LLVM, and only those that are asked for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgpack
from msgspec.structs import replace

from amdgcn_tools.errors import InputError, ToolError
from amdgcn_tools.inputs.descriptors import DESCRIPTOR, processor_of, read_descriptor
from amdgcn_tools.inputs.elf import NT_AMDGPU_METADATA, Elf, ElfSymbol, with_calls_linked
from amdgcn_tools.inputs.objdump import FILE_FORMAT, disassemble, without_remains
from amdgcn_tools.inputs.options import ReadOptions
from amdgcn_tools.inputs.spans import Span, reading
from amdgcn_tools.inputs.tools import demangle, scratch_folder
from amdgcn_tools.model import BuildFacts, Function
from amdgcn_tools.parse.assembly import with_callee_facts
from amdgcn_tools.parse.disassembly import ADDRESS, HEADER, SECTION, Disassembly
from amdgcn_tools.parse.metadata import ModuleMetadata, read_metadata
from amdgcn_tools.targets import TARGETS

NOT_DISASSEMBLED = "its code was not needed, and so not disassembled"
_NO_CODE = "llvm-objdump shows no code for it; build it again"
# Starting llvm-objdump again costs about as much as disassembling this much.
_WORTH_SKIPPING_BYTES = 256 * 1024

_Lines = list[tuple[int, str]]


def _metadata(elf: Elf) -> ModuleMetadata:
    found = ModuleMetadata(None, {})
    for note in elf.notes(NT_AMDGPU_METADATA):
        with reading("code object's metadata", msgpack.UnpackException):
            document = msgpack.unpackb(note, strict_map_key=False, unicode_errors="replace")
            found = found.joined(read_metadata(document))
    return found


def _resources_need_code(function: Function) -> bool:
    """Only the code shows how far LDS addresses reach, a callee's spills, and those that nobody counted."""
    metadata = function.metadata
    is_counted = metadata and None not in (metadata.vgpr_spill_count, metadata.sgpr_spill_count)
    return function.is_kernel and (function.may_use_lds or not is_counted)


class _CodeObject:
    def __init__(self, code: Span, file: str, options: ReadOptions) -> None:
        self._code, self._file, self._options = code, file, options
        self._elf = Elf(code)
        if not self._elf.sections:
            raise InputError("this code object has lost its sections; give one that is not stripped of them")
        symbols = self._elf.symbols()
        self._descriptors = {each.name[:-3]: each for each in symbols if each.name.endswith(".kd")}
        entries = [
            each
            for each in symbols
            if each.section.is_code and (each.is_function or each.name in self._descriptors)
        ]
        # Of several names for one address, a kernel's wins.
        entries.sort(key=lambda each: (each.section.offset, each.address, each.name in self._descriptors))
        self._entries = list({(each.section, each.address): each for each in entries}.values())
        self._names = {each.name for each in entries}
        self._demangled = demangle([each.name for each in self._entries])

    def _is_selected(self, name: str) -> bool:
        return self._options.selects is None or self._options.selects(name, self._demangled.get(name))

    def _declared(self) -> list[Function]:
        elf, metadata = self._elf, _metadata(self._elf)
        if missing := (metadata.kernels.keys() | self._descriptors.keys()) - self._names:
            raise InputError(f"kernel {min(missing)} is declared but has no code here; build it again")
        target = processor_of(elf) or metadata.target or self._options.target
        producer = elf.section(".debug_str")
        build = BuildFacts(
            is_triton=producer is not None and b"\0triton\0" in b"\0" + elf.span(producer).copy()
        )
        data = elf.program_data()
        is_stripped = elf.section(".symtab") is None  # then it does not name its device functions

        def declared(entry: ElfSymbol) -> Function:
            own, symbol = metadata.kernels.get(entry.name), self._descriptors.get(entry.name)
            descriptor = metadata.descriptors.get(entry.name)
            if symbol:
                descriptor = read_descriptor(
                    elf.read(symbol, DESCRIPTOR.size), own, TARGETS.get(target or "")
                )
            return Function(
                name=entry.name,
                file=self._file,
                line=0,
                instructions=(),
                labels={},
                is_kernel=bool(symbol or own) or entry.is_old_kernel,
                target=target,
                descriptor=descriptor,
                metadata=own,
                build=BuildFacts(is_graphics=True) if entry.name in metadata.graphics else build,
                demangled_name=self._demangled.get(entry.name),
                callables=None if is_stripped else {},
                data=data,
                code_missing=NOT_DISASSEMBLED,
            )

        return list(map(declared, self._entries))

    def _addresses(self, index: int) -> range:
        """A symbol with no size goes on to the next one."""
        entry = self._entries[index]
        following = [
            each.address for each in self._entries[index + 1 : index + 2] if each.section == entry.section
        ]
        end = min([*following, entry.section.address + entry.section.size_bytes])
        return range(entry.address, entry.address + entry.size_bytes if entry.size_bytes else end)

    def _searched(self, functions: list[Function]) -> tuple[list[Function], set[str]]:
        """The functions with what their machine words rule out, and the names of those that call none."""
        target = TARGETS.get(functions[0].target or "") if functions else None
        if target is None:
            return functions, set()
        from amdgcn_tools.isa.encodings import search_words

        codes = [self._elf.read(entry, len(self._addresses(i))) for i, entry in enumerate(self._entries)]
        pairs = list(zip(functions, search_words(codes, target), strict=True))
        searched = [each if any(found) else replace(each, may_use_lds=False) for each, found in pairs]
        return searched, {each.name for each, found in pairs if not found.call}

    def _stretches(self, wanted: Sequence[int]) -> list[range | None]:
        """The addresses to disassemble. None is all, which keeps the lines those of the whole listing."""
        sections = {each.section for each in self._entries}
        skipped_bytes = sum(each.size_bytes for each in sections) - sum(
            len(self._addresses(i)) for i in wanted
        )
        if self._options.selects is None or len(sections) > 1 or skipped_bytes < 2 * _WORTH_SKIPPING_BYTES:
            return [None]
        stretches: list[range] = []
        for own in map(self._addresses, wanted):
            if stretches and own.start - stretches[-1].stop < _WORTH_SKIPPING_BYTES:
                own = range(stretches.pop().start, own.stop)
            stretches.append(own)
        return [*stretches]

    def _listing(self, path: Path, functions: list[Function], wanted: Sequence[int]) -> Iterator[str]:
        is_wave32 = any(each.descriptor and each.descriptor.wavefront_size32 for each in functions)
        for stretch in self._stretches(wanted):
            flags = [f"--start-address={stretch.start}", f"--stop-address={stretch.stop}"] if stretch else []
            yield from (line for _, line in disassemble(path, functions[0].target, not is_wave32, *flags))

    def _cut(self, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int | None, _Lines]]:
        """The lines of each entry, with its index. The gaps between entries come under None."""
        by_section: dict[str, dict[int, int]] = {}
        for index, entry in enumerate(self._entries):
            by_section.setdefault(entry.section.name, {})[entry.address] = index
        starts: dict[int, int] = {}
        owner: int | None = None
        end = 0
        held: _Lines = []
        for number, line in lines:
            if line.startswith(SECTION):
                starts = by_section.get(line.removeprefix(SECTION).rstrip().removesuffix(":"), {})
                yield owner, held
                owner, end, held = None, 0, []
            elif HEADER.match(line) and (address := int(line[:16], 16)) in starts:
                yield owner, held
                owner, held = starts[address], []
                end = self._entries[owner].size_bytes and address + self._entries[owner].size_bytes
            elif end and (found := ADDRESS.search(line)) and int(found[1], 16) >= end:
                yield owner, held
                owner, end, held = None, 0, []
            if owner is not None and FILE_FORMAT not in line:
                held.append((number, line))
        yield owner, held

    def _with_code(self, function: Function, lines: _Lines, callees: dict[int, str]) -> Function:
        disassembly = Disassembly(lines, self._file, callees)
        if is_partial := disassembly.undecoded_line() is not None:
            disassembly = Disassembly(without_remains(lines, function.target), self._file, callees)
        listing = disassembly.finished()
        if listing.problems and not self._options.needs_code:  # what it declares stands without them
            return replace(function, code_missing=listing.problems[0].message)
        return replace(
            function,
            line=lines[0][0],
            instructions=tuple(listing.instructions),
            labels={label.name: label.position for label in listing.labels},
            code_missing=None if listing.instructions else _NO_CODE,
            is_partial=is_partial,
            problems=tuple(listing.problems),
        )

    def _disassembled(self, functions: list[Function], wanted: set[int]) -> Iterator[Function]:
        callees = {entry.address: entry.name for entry in self._entries}
        unseen, cause = dict(enumerate(functions)), _NO_CODE
        with scratch_folder() as folder:
            (folder / "code.o").write_bytes(self._code.copy())
            listing = self._listing(folder / "code.o", functions, sorted(wanted))
            try:
                for index, lines in self._cut(enumerate(listing, 1)):
                    if index in unseen:
                        function = unseen.pop(index)
                        yield self._with_code(function, lines, callees) if index in wanted else function
            except ToolError as error:
                cause = f"cannot read its instructions: {error}"
        yield from (replace(each, code_missing=cause) if i in wanted else each for i, each in unseen.items())

    def functions(self) -> Iterable[Function]:
        options = self._options
        wanted = {index for index, entry in enumerate(self._entries) if self._is_selected(entry.name)}
        if options.selects and not wanted:
            return []
        declared, leaves = self._declared(), set[str]()
        if not options.needs_code:
            declared, leaves = self._searched(declared)
            wanted = {i for i in wanted if not options.is_glance and _resources_need_code(declared[i])}
        callees = {index for index, each in enumerate(declared) if not each.is_kernel}
        functions = self._disassembled(declared, wanted | callees) if wanted else declared
        # A library of kernels alone, as Tensile's are, is never in memory all at once.
        functions = with_callee_facts(list(functions)) if callees else functions
        return (
            replace(each, callables={}) if each.name in leaves and each.callables != {} else each
            for each in functions
            if self._is_selected(each.name)
        )


def read_code_object(code: Span, file: str, options: ReadOptions) -> Iterable[Function]:
    """The functions that `options` selects. Raises InputError, with no place, for a damaged one."""
    return _CodeObject(with_calls_linked(code), file, options).functions()
