"""Code objects, alone or inside bundles and host binaries. Only their instructions need LLVM."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgpack

from amdgcn_tools.errors import AmdgcnError, InputError, ToolError
from amdgcn_tools.inputs.bundles import bundle_entries
from amdgcn_tools.inputs.descriptors import DESCRIPTOR, processor_in_flags, read_descriptor
from amdgcn_tools.inputs.elf import Bytes, Elf
from amdgcn_tools.inputs.formats import ELF_MAGIC, why_binary_is_not_read
from amdgcn_tools.inputs.objdump import disassemble
from amdgcn_tools.inputs.options import ReadOptions
from amdgcn_tools.inputs.tools import scratch_folder, with_demangled_names
from amdgcn_tools.model import Function, Launch
from amdgcn_tools.parse.assembly import with_callee_facts
from amdgcn_tools.parse.disassembly import ADDRESS, HEADER, SECTION, Disassembly
from amdgcn_tools.parse.metadata import ModuleMetadata, read_metadata
from amdgcn_tools.targets import TARGETS, processor_name

NOT_DISASSEMBLED = "its code was not needed, and so not disassembled"

_Lines = list[tuple[int, str]]


def _metadata(elf: Elf) -> ModuleMetadata:
    target, kernels = None, {}
    for note in elf.metadata_notes():
        try:
            found = read_metadata(msgpack.unpackb(note, strict_map_key=False, unicode_errors="replace"))
        except (ValueError, TypeError, msgpack.UnpackException):
            raise InputError("the metadata of this code object is damaged; build or copy it again") from None
        target = target or found.target
        kernels.update(found.kernels)
    return ModuleMetadata(target, kernels)


class _CodeObject:
    def __init__(self, data: Bytes, elf: Elf, file: str, options: ReadOptions) -> None:
        self._data, self._file = data, file
        metadata = _metadata(elf)
        self._target = processor_in_flags(elf.flags) or metadata.target or options.target
        symbols = elf.symbols()
        descriptors = {each.name.removesuffix(".kd"): each for each in symbols if each.name.endswith(".kd")}
        entries = [
            each
            for each in symbols
            if each.section.is_code and (each.is_function or each.name in descriptors)
        ]
        # Of several names for one address, a kernel's wins.
        entries.sort(key=lambda each: (each.section.offset, each.address, each.name in descriptors))
        self._entries = list({(each.section, each.address): each for each in entries}.values())
        if missing := (metadata.kernels.keys() | descriptors.keys()) - {each.name for each in entries}:
            raise InputError(f"kernel {min(missing)} is declared but has no code here; build it again")
        producer = elf.section(".debug_str")
        launch = Launch(is_triton=producer is not None and b"\0triton\0" in b"\0" + elf.contents(producer))
        functions = []
        for entry in self._entries:
            own, symbol = metadata.kernels.get(entry.name), descriptors.get(entry.name)
            rules = TARGETS.get(self._target or "")
            functions.append(
                Function(
                    name=entry.name,
                    file=file,
                    line=0,
                    instructions=(),
                    labels={},
                    is_kernel=symbol is not None or entry.is_old_kernel,
                    target=self._target,
                    descriptor=read_descriptor(elf.read(symbol, DESCRIPTOR.size), own, rules)
                    if symbol
                    else None,
                    metadata=own,
                    launch=launch,
                    # A stripped library does not name its device functions, so they cannot be looked at.
                    callees_use_lds=elf.section(".symtab") is None,
                    code_missing=NOT_DISASSEMBLED,
                )
            )
        self.declared = with_demangled_names(functions)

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
            if starts and not line.startswith(SECTION):
                held.append((number, line))
        yield owner, held

    def _with_code(self, function: Function, lines: _Lines, callees: dict[int, str]) -> Function:
        listing = Disassembly(lines, self._file, callees).finished()
        return replace(
            function,
            line=lines[0][0],
            instructions=tuple(listing.instructions),
            labels={label.name: label.position for label in listing.labels},
            code_missing=None
            if listing.instructions
            else "llvm-objdump shows no code for it; build it again",
            problems=tuple(listing.problems),
        )

    def disassembled(self, is_wanted: list[bool]) -> Iterator[Function]:
        with scratch_folder() as folder:
            (folder / "code.o").write_bytes(self._data)
            is_wave32 = any(each.descriptor and each.descriptor.wavefront_size32 for each in self.declared)
            try:
                lines = disassemble(folder / "code.o", self._target, is_wave64=not is_wave32)
            except ToolError as error:
                yield from (
                    replace(each, code_missing=f"cannot read its instructions: {error}")
                    for each in self.declared
                )
                return
            callees = {entry.address: entry.name for entry in self._entries}
            unseen = dict(enumerate(self.declared))
            for index, own_lines in self._cut(lines):
                if index in unseen:
                    function = unseen.pop(index)
                    yield self._with_code(function, own_lines, callees) if is_wanted[index] else function
            yield from (
                replace(each, code_missing="llvm-objdump shows no code for it; build it again")
                for each in unseen.values()
            )


def needs_code(function: Function, options: ReadOptions, has_lds_size: bool) -> bool:
    """Of all the resources, only one takes the code to tell: whether a kernel with no static LDS has any."""
    has_static_lds = bool(function.descriptor and function.descriptor.group_segment_fixed_size)
    return options.needs_code or not (has_lds_size or has_static_lds)


def _read_code_object(
    data: Bytes, elf: Elf, file: str, options: ReadOptions, has_lds_size: bool
) -> Iterable[Function]:
    code_object = _CodeObject(data, elf, file, options)
    declared = code_object.declared
    is_wanted = [needs_code(each, options, has_lds_size) for each in declared]
    if not any(
        wanted and (each.is_kernel or options.needs_code)
        for wanted, each in zip(is_wanted, declared, strict=True)
    ):
        return declared
    functions = code_object.disassembled(is_wanted)
    # A library of kernels alone, as Tensile's are, is never in memory all at once.
    return functions if all(each.is_kernel for each in declared) else with_callee_facts(list(functions))


def _read_bundles(
    data: Bytes, start: int, end: int, file: str, options: ReadOptions
) -> Iterator[Function | AmdgcnError]:
    targets = set()
    for name, code in bundle_entries(data, start, end):
        target = processor_name(name)
        targets.add(target or name)
        if options.target not in (None, target):
            continue
        try:
            if not code.startswith(ELF_MAGIC):
                raise InputError(why_binary_is_not_read(code) or "it is not a code object; build it again")
            yield from _read_code_object(code, Elf(code), file, options, has_lds_size=False)
        except InputError as error:
            yield InputError(f"in {name}: {error.message}", file)
    if not targets:
        raise InputError("it has no code for an AMD GPU; build it with --offload-arch=gfx...")
    if options.target not in (None, *targets):
        raise InputError(f"it has no code for {options.target}; choose from {', '.join(sorted(targets))}")


def read_binary(
    data: Bytes, file: str, options: ReadOptions, has_lds_size: bool
) -> Iterator[Function | AmdgcnError]:
    """The functions of an ELF file or a bundle. `has_lds_size` says that a side file gives that."""
    try:
        if data[: len(ELF_MAGIC)] != ELF_MAGIC:
            yield from _read_bundles(data, 0, len(data), file, options)
        elif (elf := Elf(data)).machine == "EM_AMDGPU":
            yield from _read_code_object(data, elf, file, options, has_lds_size)
        elif (section := elf.section(".hip_fatbin")) and section.kind != "SHT_NOBITS":
            yield from _read_bundles(data, section.offset, section.offset + section.size_bytes, file, options)
        elif any(each.name.startswith((".llvm.offloading", "__CLANG_OFFLOAD")) for each in elf.sections):
            raise InputError("its GPU code is not linked yet; give the linked program or library")
        else:
            machine = elf.machine.removeprefix("EM_").lower()
            raise InputError(
                f"it is an ELF file for {machine} with no AMD GPU code; give a code object or a HIP binary"
            )
    except InputError as error:
        yield InputError(error.message, file, error.line)
