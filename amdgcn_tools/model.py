"""The frozen records that every layer shares: operands, instructions and functions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeAlias

from msgspec import Struct, field

from amdgcn_tools.errors import InputError


class Register(NamedTuple):
    """`v[4:7]` is Register("v", 4, 4). `file` is v, a, s or ttmp; `half` is l or h for true16 operands."""

    file: str
    first: int
    size: int = 1
    half: str = ""

    def __str__(self) -> str:
        number = self.first if self.size == 1 else f"[{self.first}:{self.first + self.size - 1}]"
        return f"{self.file}{number}{self.half and '.'}{self.half}"


class Symbol(Struct, frozen=True):
    """A name with no known value: a label, a special register such as `vcc`, or a keyword such as `off`."""

    name: str


class Expression(Struct, frozen=True):
    """What does not fold to a number: `-v0`, `vmcnt(0)`, `label+4`, `[0,1]`.

    `operator` is an operator, the name of a function, or `[]` for a list. `|v0|` is `abs(v0)`.
    """

    operator: str
    arguments: tuple[Operand, ...]
    depth: int = 1


Operand: TypeAlias = Register | Symbol | Expression | int | float | str


class Operation(Struct, frozen=True, eq=False, gc=False):
    """An instruction without its place. Equal lines share one object, so caches go by identity."""

    mnemonic: str
    operands: tuple[Operand, ...]
    modifiers: Mapping[str, Operand]  # a bare flag such as `offen` has the value 1
    text: str
    partner: Operation | None = None  # the second half of a VOPD pair
    is_parsed: bool = True  # if not, only the mnemonic is known
    is_scratch: bool = False  # a buffer instruction that goes through the kernel's scratch descriptor

    def number(self, modifier: str) -> int | None:
        """A numeric modifier: 0 if absent, None if its value is not known."""
        value = self.modifiers.get(modifier, 0)
        return value if isinstance(value, int) else None


class _FileLine(NamedTuple):
    file: str
    line: int


class Source(_FileLine):
    """A line of the program that was compiled. Lines are equal wherever they were inlined."""

    callers: tuple[Source, ...] = ()  # the calls through which it was inlined, innermost first

    def __str__(self) -> str:
        return f"{self.file.rpartition('/')[2]}:{self.line}"


class Instruction(NamedTuple):
    op: Operation
    line: int  # in the function's file
    source: Source | None = None
    address: int | None = None  # in bytes, where the input is a disassembly or a trace that gives it


class Descriptor(Struct, frozen=True):
    """The kernel descriptor, spelled as its `.amdhsa_` directives. None is a value that is not known."""

    next_free_vgpr: int | None = None
    next_free_sgpr: int | None = None
    accum_offset: int | None = None
    group_segment_fixed_size: int | None = 0
    private_segment_fixed_size: int | None = 0
    uses_dynamic_stack: int | None = 0
    reserve_vcc: int | None = 1
    reserve_flat_scratch: int | None = 1
    reserve_xnack_mask: int | None = 1
    wavefront_size32: int | None = None
    workgroup_processor_mode: int | None = 1
    tg_split: int | None = 0
    user_sgpr_count: int | None = None
    user_sgpr_private_segment_buffer: int | None = 0
    user_sgpr_dispatch_ptr: int | None = 0
    user_sgpr_queue_ptr: int | None = 0
    user_sgpr_kernarg_segment_ptr: int | None = 0
    user_sgpr_dispatch_id: int | None = 0
    user_sgpr_flat_scratch_init: int | None = 0
    user_sgpr_private_segment_size: int | None = 0
    user_sgpr_kernarg_preload_length: int | None = 0
    user_sgpr_kernarg_preload_offset: int | None = 0
    system_sgpr_workgroup_id_x: int | None = 1
    system_sgpr_workgroup_id_y: int | None = 0
    system_sgpr_workgroup_id_z: int | None = 0
    system_sgpr_workgroup_info: int | None = 0
    system_sgpr_private_segment_wavefront_offset: int | None = 0
    system_vgpr_workitem_id: int | None = 0
    float_round_mode_32: int | None = 0
    float_round_mode_16_64: int | None = 0
    float_denorm_mode_32: int | None = 0
    float_denorm_mode_16_64: int | None = 3
    fp16_overflow: int | None = 0
    ieee_mode: int | None = 1
    kernarg_size: int | None = 0


class Argument(Struct, frozen=True):
    name: str | None
    offset_bytes: int
    size_bytes: int
    value_kind: str


class Metadata(Struct, frozen=True):
    """A kernel's entry in the code object metadata, spelled as there."""

    vgpr_count: int | None = None
    agpr_count: int | None = None
    sgpr_count: int | None = None
    vgpr_spill_count: int | None = None
    sgpr_spill_count: int | None = None
    group_segment_fixed_size: int | None = None
    private_segment_fixed_size: int | None = None
    wavefront_size: int | None = None
    max_flat_workgroup_size: int | None = None
    reqd_workgroup_size: tuple[int, int, int] | None = None
    args: tuple[Argument, ...] = ()


class BuildFacts(Struct, frozen=True):
    """What the assembly does not say of how a function was compiled, and a side file or a log does."""

    dynamic_lds_bytes: int | None = None  # what the compiler asks of every launch, as is the shape
    workgroup_shape: tuple[int, int, int] | None = None
    is_triton: bool = False  # all its LDS is dynamic, and its workgroups have one dimension
    is_graphics: bool = False  # a shader of a graphics stage, whose v0 is no work-item id
    configuration: Mapping[str, int | str] = {}  # num_warps, kpack, ...
    ttgir: str | None = None  # the text, if it is at hand
    constants: Mapping[str, int | float | str | None] = {}  # Triton's constexprs
    signature: Mapping[str, str] = {}  # what Triton specialised each argument to
    compiled_by: str | None = None  # where the input is a source file, whose assembly the lines count


class RecordedLaunch(NamedTuple):
    """What a run of the user's program wrote down. Analyses take the whole `launch.record.Launch`."""

    grid: tuple[int, int, int]  # in workgroups
    arguments: Mapping[str, int | float]  # the scalars, by name
    tensor_bytes: int | None = None
    workgroup_shape: tuple[int, int, int] | None = None
    dynamic_lds_bytes: int | None = None
    place: str | None = None  # the file and line of a profiler's record


class ThreadTrace(Struct, frozen=True):
    """What a thread trace measured. Each tuple has an entry for each instruction, summed over the waves."""

    hits: tuple[int, ...]
    cycles: tuple[int, ...]  # from the end of the instruction before to its own end
    stall_cycles: tuple[int, ...] | None  # None if the format has none
    has_idle: bool  # if not, `cycles` lacks the gaps between instructions
    waves_per_simd: int | None = None
    # A trace may list only the code that ran. For an instruction whose text then misleads: the indexes of
    # those that it jumped to, and whether the next one listed follows it.
    exits: Mapping[int, tuple[tuple[int, ...], bool]] = {}


class ProgramData(Struct, frozen=True):
    """The constants and variables of a file, which only a run needs. Those of assembly are not read yet."""

    lines: tuple[str, ...] = ()  # of assembly: the labels and directives of its data sections
    sections: Mapping[int, bytes | int] = {}  # by address; a number is so many zeros
    pointers: tuple[tuple[int, int], ...] = ()  # where the loader puts an address, and which


class Function(Struct, frozen=True, eq=False, dict=True):
    """A kernel or a device function, with everything that its input says about it."""

    name: str
    file: str
    line: int
    instructions: tuple[Instruction, ...]
    labels: Mapping[str, int]  # the index of the instruction that follows each
    is_kernel: bool = True
    target: str | None = None
    descriptor: Descriptor | None = None
    metadata: Metadata | None = None
    compiler_occupancy: int | None = None
    build: BuildFacts = field(default_factory=BuildFacts)
    recorded_launches: tuple[RecordedLaunch, ...] = ()
    demangled_name: str | None = None
    trace: ThreadTrace | None = None
    data: ProgramData | None = None
    # The device functions of its file, by name. None where the file hides them, as a stripped library does.
    callables: Mapping[str, Function] | None = {}
    # Why the instructions are not at hand, as with a code object and no disassembler.
    code_missing: str | None = None
    # For missing code: False if a search of its machine words has ruled out LDS accesses and calls.
    may_use_lds: bool = True
    # It is some lines of a function, so counts are of those lines alone. `problems` says what is missing.
    is_partial: bool = False
    # What makes this record incomplete, such as a line that did not parse. No check passes on it.
    problems: tuple[InputError, ...] = ()

    @cached_property
    def _by_mnemonic(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for position, item in enumerate(self.instructions):
            found[item.op.mnemonic].append(position)
        return found

    def positions(self, is_wanted: Callable[[str], object]) -> list[int]:
        """The indexes of the instructions with such a mnemonic, in order. Each mnemonic is tested once."""
        return sorted(chain.from_iterable(own for name, own in self._by_mnemonic.items() if is_wanted(name)))
