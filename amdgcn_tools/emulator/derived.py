"""A shadow whose value follows from a formula of its own, which is derived from the instruction's."""

from __future__ import annotations

from amdgcn_tools.emulator.arrays import ZEROS, Words
from amdgcn_tools.emulator.context import Shades, Shadow
from amdgcn_tools.emulator.crews import Crew
from amdgcn_tools.emulator.faults import Site
from amdgcn_tools.emulator.formulas import Formula
from amdgcn_tools.isa.semantics.terms import ZERO, Term, is_constant, loaded

_LOADED_WORDS = 32  # the most that an instruction has. Their shades come after so many


class DerivedShadow(Shadow):
    @property
    def formula_key(self) -> object:
        """Later runs use the same formulas where this is equal."""
        return type(self), self.index

    def derive(self, term: Term, parts: list[Term], site: Site) -> Term:
        """The shadow of `term`, from `parts`, which are those of its arguments."""
        raise NotImplementedError

    def _formula(self, formula: Formula, site: Site) -> Formula | None:
        done: dict[Term, Term] = {}

        def shade(term: Term) -> Term:
            if term.operator in ("vector", "scalar"):
                return Term(term.operator, number=self.first_key + term.number)
            if term.operator == "loaded":
                return loaded(_LOADED_WORDS + term.number)
            if term not in done:
                done[term] = (
                    self.derive(term, list(map(shade, term.arguments)), site) if term.arguments else ZERO
                )
            return done[term]

        terms = list(map(shade, formula.terms))
        return (
            None
            if all(is_constant(each, 0) for each in terms)
            else Formula(terms, formula.wave_size, formula.next_address)
        )

    def beside(
        self, site: Site, formula: Formula, crew: Crew, values: Words, words: Words, shades: Shades
    ) -> Shades:
        if not (shades or crew.marks[self.index] & formula.uses or self.is_always_followed):
            return None
        if (key := self.formula_key) not in formula.derived:
            formula.derived[key] = self._formula(formula, site)
        if (own := formula.derived[key]) is None:
            return None
        blanks = (ZEROS,) * _LOADED_WORDS
        return own.evaluate(crew, (words + blanks)[:_LOADED_WORDS] + (shades or blanks) if words else ())
