"""A kernel's code as blocks of steps. Each block is made when a wave first reaches it, and is then kept."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from amdgcn_tools.emulator.faults import Site, cannot_run
from amdgcn_tools.emulator.formulas import Formula
from amdgcn_tools.emulator.image import Code, Image
from amdgcn_tools.emulator.steps import Step, step_of
from amdgcn_tools.isa.semantics import Missing, meaning
from amdgcn_tools.isa.semantics.effects import (
    Assign,
    Atomic,
    Barrier,
    Branch,
    Effects,
    End,
    Indexed,
    Load,
    Mode,
    NoMeaning,
    SetMode,
)
from amdgcn_tools.isa.semantics.terms import Term
from amdgcn_tools.model import Expression, Function, Operand, Operation, Register
from amdgcn_tools.targets import Target

Exit = Branch | Barrier | End | SetMode | Indexed


class Point(NamedTuple):
    """Where a wave is, and how it reads the code there."""

    code: Code
    position: int
    mode: Mode

    @property
    def site(self) -> Site:
        return Site(self.code.function, self.position)


@dataclass(eq=False)
class Block:
    """Instructions that run straight through. The last may have an `exit`, which runs after `steps`."""

    start: Point
    rank: tuple[int, int, int]  # the lowest runs first, so that waves which have parted meet again
    effects: list[Effects] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    exit: Exit | None = None
    choice: Formula | None = None  # what the exit depends on. A crew splits where its waves differ in that
    last_step: Step | None = None  # of the exit's instruction, which runs after `choice` is read

    @cached_property
    def end(self) -> Point:
        return self.start._replace(position=self.start.position + len(self.effects))

    @cached_property
    def last_site(self) -> Site:
        return Site(self.start.code.function, self.end.position - 1)

    @cached_property
    def polls(self) -> bool:
        """Whether it reads what another wave may change meanwhile, as a wait for a lock or a flag does."""
        return any(
            (isinstance(own[0], Atomic) or (isinstance(own[0], Load) and own[0].place.is_coherent))
            and isinstance(own[-1], Assign)
            for own in self.effects
            if own
        )


def _choices(exit_: Exit) -> tuple[Term, ...]:
    match exit_:
        case Branch(str(), condition):
            return (condition,) if condition else ()
        case Branch((low, high)):
            return low, high
        case SetMode(value) | Indexed(_, _, value):
            return (value,)
    return ()


def _moved_up(operand: Operand, distance: int) -> Operand:
    if isinstance(operand, Expression):
        return replace(operand, arguments=tuple(_moved_up(each, distance) for each in operand.arguments))
    return operand._replace(first=operand.first + distance) if isinstance(operand, Register) else operand


class Program:
    def __init__(self, kernel: Function, target: Target, wave_size: int) -> None:
        self.image, self.target, self.wave_size = Image(kernel), target, wave_size
        self._blocks: dict[Point, Block] = {}
        self._indexed: dict[tuple[Block, int], Step | None] = {}

    def _compiled(self, point: Point, op: Operation | None = None) -> tuple[Effects, Step | None]:
        code, position, mode = point
        try:
            effects = meaning(op or self.image.linked(code, position), self.target, self.wave_size, mode)
            if isinstance(effects, Missing):
                raise cannot_run(point.site, effects.reason, effects.mnemonic)
            return effects, step_of(
                effects, point.site, self.target, self.wave_size, code.addresses[position + 1]
            )
        except NoMeaning as error:
            raise cannot_run(point.site, str(error)) from None

    def _made(self, start: Point) -> Block:
        code, first, _ = start
        if first >= len(code.function.instructions):
            raise cannot_run(
                Site(code.function, first - 1), "is the last instruction, and a wave runs past it"
            )
        number = code.cfg.block_at(first)
        block = Block(start, (code.order, code.cfg.rank.get(number, number), first))
        for position in range(first, code.cfg.blocks[number].end):
            effects, step = self._compiled(start._replace(position=position))
            block.effects.append(effects)
            block.exit = next((each for each in effects if isinstance(each, Exit)), None)
            if block.exit is not None:
                block.last_step = step
                try:
                    terms = _choices(block.exit)
                    block.choice = (
                        Formula(terms, self.wave_size, code.addresses[position + 1]) if terms else None
                    )
                except NoMeaning as error:
                    raise cannot_run(block.last_site, str(error)) from None
                break
            if step:
                block.steps.append(step)
        return block

    def block(self, start: Point) -> Block:
        if (found := self._blocks.get(start)) is None:
            found = self._blocks[start] = self._made(start)
        return found

    def indexed_step(self, block: Block, effect: Indexed, distance: int) -> Step | None:
        if (block, distance) not in self._indexed:
            operands = (
                _moved_up(each, distance if place in effect.places else 0)
                for place, each in enumerate(effect.op.operands)
            )
            point = Point(block.start.code, block.last_site.position, block.start.mode._replace(indexed=0))
            self._indexed[block, distance] = self._compiled(
                point, replace(effect.op, operands=tuple(operands))
            )[1]
        return self._indexed[block, distance]

    def destination(self, block: Block, where: str | int) -> Point:
        """Of the branch that ends a block: a label, or an address."""
        code, _, mode = block.start
        if isinstance(where, str) and where in code.function.labels:
            return Point(code, code.function.labels[where], mode)
        address = self.image.address_of(where, code) if isinstance(where, str) else where
        if address is None or (found := self.image.place_of(address)) is None:
            raise cannot_run(block.last_site, "leads to code that is not in the file")
        return Point(*found, mode)
