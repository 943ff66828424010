"""Arithmetic on abstract values that also keeps their forms, where the result has one.

Known bits (`values`) and forms (`forms`) help each other: bits prove that an `or` is a sum, and a form
restores the bits when unknown terms cancel.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import and_, or_, xor

from amdgcn_tools.isa.semantics.terms import WORD
from amdgcn_tools.lanes import forms, values
from amdgcn_tools.lanes.forms import Form, Kind, Unknowns, Widening
from amdgcn_tools.lanes.values import Operation, Value, exact_value
from amdgcn_tools.lanes.words import Lanes, each_lane, in_any_lane

# Triton and Composable Kernel switch lanes off with 2^31 or just under. Adding an offset leaves that out of
# range, which is not so for -1.
OUT_OF_RANGE = range(0x7FFF_0000, 0xC000_0000)


def form_of(value: Value, kind: Kind = Kind.OTHER) -> Form | None:
    """An unknown term that has no symbol yet gets a new one."""
    if value.form is not None or value.is_noisy:
        return value.form
    if not value.free:
        return Form(value.base)
    return Form(value.base, Unknowns({(forms.fresh(kind),): value.free & -value.free}))


def _form_in_range(value: Value) -> Form | None:
    form = value.form or form_of(value)
    return None if form is None or form.out_of_range else form


def from_form(form: Form) -> Value:
    """With the bits that the form alone proves, if no lane is out of range."""
    if not (unknown := -form.unknowns.alignment & WORD):
        return exact_value(form.constant)
    if form.unknowns.are_shared:
        return Value(form.constant, unknown, 0, None, form)
    return Value(form.constant & ~unknown, 0, unknown, None, form)


def _refined(bits: Value, form: Form) -> Value:
    """The better known of two values that are both true."""
    proved = from_form(form)
    if proved.form is None:
        return proved
    unknown = bits.free | in_any_lane(bits.noise)
    is_better = (bits.is_noisy and not proved.is_noisy) or unknown & ~(proved.free | proved.noise)
    return proved if is_better else Value(bits.base, bits.free, bits.noise, None, proved.form)


def _linear(on_bits: Operation, on_forms: Callable[[Form, Form], Form], a: Value, b: Value) -> Value:
    bits = on_bits(a, b)
    if bits.is_exact or (x := _form_in_range(a)) is None or (y := _form_in_range(b)) is None:
        return bits
    return _refined(bits, on_forms(x, y))


def _add(a: Value, b: Value) -> Value:
    x, y = a.form or form_of(a), b.form or form_of(b)
    if x is None or y is None:
        total = values.add(a, b)
    elif not x.out_of_range and not y.out_of_range:
        # Most addresses end up here: the bits of a sum with a pointer or a stride in it say nothing more.
        is_open = WORD in (a.free, b.free) or (type(a.noise) is int and a.noise >> 31 and not a.free)
        total = from_form(forms.add(x, y)) if is_open else _refined(values.add(a, b), forms.add(x, y))
    else:
        total, far = values.add(a, b), x.out_of_range + y.out_of_range
        total = total.with_form(forms.add(x, y, far)) if far in OUT_OF_RANGE else total
    return total.with_global(True) if a.is_global or b.is_global else total


def _shift_left(a: Value, count: Value) -> Value:
    bits = values.shift_left(a, count)
    if bits.is_exact or not count.is_exact or (form := _form_in_range(a)) is None:
        return bits
    return _refined(bits, forms.multiply(form, Form(1 << (count.base & 31))))


def _possible_bits(value: Value) -> Lanes:
    value = values.without_carries(value)
    return value.base | value.free | value.noise


def _masked(form: Form, mask: int) -> Form | None:
    """`form & mask`, if the mask keeps one run of the bits in which the unknown terms lie."""
    low, constant = form.unknowns.alignment - 1, form.constant & mask
    end = (mask | low) + 1
    if end & (end - 1):
        return None
    if end > WORD:
        return Form(constant, form.unknowns)
    # What the mask drops is a multiple of `end`, the same in lanes whose constants agree above `low`.
    highs = sorted(set(each_lane(constant & ~low, 1)))
    if not form.unknowns.are_shared or len(highs) > 2:
        return None
    terms = dict(form.unknowns.terms)
    for high in highs:
        forms.accumulate(terms, (forms.fresh(Kind.OTHER),), ((constant & ~low ^ high) < 1) * end)
    return Form(constant, Unknowns(terms))


def _bitwise(operator: Callable[[Lanes, Lanes], Lanes], a: Value, b: Value) -> Value:
    a, b = (b, a) if a.is_exact else (a, b)
    if operator is and_ and b.is_exact and not in_any_lane(_possible_bits(a) & ~b.base):
        return a
    if operator is not and_ and not in_any_lane(_possible_bits(a) & _possible_bits(b)):
        return _linear(values.BITWISE[operator], forms.add, a, b)
    bits, form = values.BITWISE[operator](a, b), a.form
    if bits.is_exact or not b.is_exact or form is None or form.out_of_range:
        return bits
    found, mask = None, b.base if type(b.base) is int else None
    if operator is and_:
        found = None if mask is None else _masked(form, mask)
    elif in_any_lane(b.base) < form.unknowns.alignment:
        found = Form(operator(form.constant, b.base), form.unknowns)
    elif operator is xor and mask == WORD:
        found = forms.subtract(Form(WORD), form)
    return bits if found is None else _refined(bits, found)


OPERATIONS: dict[str, Operation] = {
    "and": partial(_bitwise, and_),
    "or": partial(_bitwise, or_),
    "xor": partial(_bitwise, xor),
    "add": _add,
    "subtract": partial(_linear, values.subtract, forms.subtract),
    "multiply": partial(_linear, values.multiply, forms.multiply),
    "shift_left": _shift_left,
    "shift_right": values.shift_right,
    "below": values.below,
    "equal": values.equal,
}


def _far_constant(value: Value) -> int:
    """`value`, if it is an offset that switches a lane off. Otherwise 0."""
    is_constant = value.is_exact and type(value.base) is int
    return value.base if is_constant and (value.base in OUT_OF_RANGE or value.base == WORD) else 0


def join(old: Value, new: Value, widening: Widening | None = None) -> Value:
    """`old` in all lanes or `new` in all lanes. It is `old` itself if `old` stands for both."""
    bits, form = values.join(old, new), None
    if (old.form or old.is_exact) and (x := form_of(old)) and (y := form_of(new)):
        form = None if (form := forms.join(x, y, widening)) is x and old.is_exact else form
    is_global = old.is_global and new.is_global
    if bits is old and form is old.form and is_global == old.is_global:
        return old
    return Value(bits.base, bits.free, bits.noise, None, form, is_global)


def select(test: Value, if_true: Value, if_false: Value) -> Value:
    """`test` is 0 or 1 in each lane."""
    far = 0 if test.is_exact else _far_constant(if_true) or _far_constant(if_false)
    if test.is_uniform and not far:
        return join(if_true, if_false) if test.free else values.select(test, if_true, if_false)
    bits = values.select(test, if_true, if_false)
    bits = Value(bits.base, bits.free, bits.noise, is_global=if_true.is_global and if_false.is_global)
    if bits.is_exact or (a := form_of(if_true)) is None or (b := form_of(if_false)) is None:
        return bits
    undecided = (test.free | test.noise) & 1
    difference = forms.subtract(a, b)
    if not far and any(in_any_lane(each * undecided) for each in difference.terms.values()):
        return bits
    takes_a = test.base & ~undecided | undecided * bool(_far_constant(if_false))
    form = forms.add(b, forms.multiply(difference, Form(takes_a)), max(far, a.out_of_range, b.out_of_range))
    return bits.with_form(form) if form.out_of_range else _refined(bits, form).with_global(bits.is_global)
