"""A model's state in compiled code: a pointer to its first row. Every index is checked.

A row is one number, or a vector of one number for each of several episodes. Names, shapes and the distance
between rows are part of the type, so a name costs nothing and most checks are made by the compiler.
"""

import hashlib
import math
import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import lower_builtin, models, overload, overload_method, register_model

from ...core.compilation.jit import INLINED_OPTIONS
from ...core.compilation.simd import LANES, MASK, VECTOR, intrinsic
from .rng import normal, uniform
from .state import Place, Shape, State, flat
from .translation import STAND_INS

# How to compile an overload. Its annotations need not match those of the function that chooses it.
INLINE: dict[str, Any] = {"jit_options": INLINED_OPTIONS, "strict": False}


class StateType(types.Type):
    """Rows with names."""

    def __init__(self, places: dict[str, Place], element: types.Type, stride: int) -> None:
        self.places, self.element, self.stride = places, element, stride
        super().__init__(f"state_{hashlib.sha256(repr((places, element, stride)).encode()).hexdigest()[:12]}")


class _RowsType(types.IterableType):
    """An array within a state."""

    def __init__(self, shape: Shape, element: types.Type, stride: int) -> None:
        self.shape, self.element, self.stride = shape, element, stride
        self.dtype = _part(self, shape[1:])
        super().__init__(f"state_array{shape}_{element}_by_{stride}")

    @property
    def items(self) -> Any:
        """The tuple of what it holds."""
        return types.Tuple([self.dtype] * self.shape[0])

    @property
    def iterator_type(self) -> Any:
        return self.items.iterator_type


@register_model(StateType)
@register_model(_RowsType)
class _Pointer(models.PrimitiveModel):
    def __init__(self, manager: Any, rows: Any) -> None:
        super().__init__(manager, rows, manager.lookup(rows.element).get_value_type().as_pointer())


def _part(whole: Any, shape: Shape) -> types.Type:
    return _RowsType(shape, whole.element, whole.stride) if shape else whole.element


def _row(builder: Any, whole: Any, pointer: Any, row: Any) -> Any:
    row = cgutils.intp_t(row) if isinstance(row, int) else row
    return builder.gep(pointer, [builder.mul(row, row.type(whole.stride))], inbounds=True)


def _read(builder: Any, part: types.Type, pointer: Any) -> Any:
    return pointer if isinstance(part, _RowsType) else builder.load(pointer)


def _fits(value: types.Type, part: types.Type | None) -> bool:
    is_scalar = isinstance(value, types.Integer | types.Float | types.Boolean)
    return (is_scalar and part == types.float64) or (
        part == VECTOR and (is_scalar or value in (VECTOR, MASK))
    )


@infer_getattr
class _Names(AttributeTemplate):
    key = StateType

    def generic_resolve(self, state: StateType, name: str) -> types.Type | None:  # type: ignore[override]
        return _part(state, state.places[name].shape) if name in state.places else None


@lower_getattr_generic(StateType)
def _get(context: Any, builder: Any, state: StateType, pointer: Any, name: str) -> Any:
    start, shape = state.places[name]
    return _read(builder, _part(state, shape), _row(builder, state, pointer, start))


@lower_setattr_generic(StateType)
def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    state, given = signature.args
    start, shape = state.places[name]
    if shape:
        raise TypingError(f"'{name}' is an array, so set its items one by one")
    builder.store(
        context.cast(builder, values[1], given, state.element), _row(builder, state, values[0], start)
    )


def _indexed(rows: Any, index: Any) -> types.Type | None:
    indices: Any = index if isinstance(index, types.BaseTuple) else (index,)
    fits = isinstance(rows, _RowsType) and len(indices) <= len(rows.shape)
    is_whole = all(isinstance(each, types.Integer) for each in indices)
    return _part(rows, rows.shape[len(indices) :]) if fits and is_whole else None


@infer_global(operator.getitem)
class _GetItem(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        return part(*arguments) if (part := _indexed(*arguments)) is not None else None


@infer_global(operator.setitem)
class _SetItem(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        rows, index, value = arguments
        return types.none(rows, index, rows.element) if _fits(value, _indexed(rows, index)) else None


def _item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Return the pointer that an index leads to. As in Python, a negative one counts from the end."""
    rows, index = signature.args[:2]
    is_tuple = isinstance(index, types.BaseTuple)
    indices = zip(index, cgutils.unpack_tuple(builder, values[1])) if is_tuple else [(index, values[1])]  # noqa: B905
    pointer, whole = values[0], cgutils.intp_t
    for axis, (kind, value) in enumerate(indices):
        place, size = context.cast(builder, value, kind, types.intp), whole(rows.shape[axis])
        place = builder.select(builder.icmp_signed("<", place, whole(0)), builder.add(place, size), place)
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", place, size)):
            context.call_conv.return_user_exc(builder, IndexError, ("an index lies past the state",))
        pointer = _row(builder, rows, pointer, builder.mul(place, whole(math.prod(rows.shape[axis + 1 :]))))
    return pointer


@lower_builtin(operator.getitem, _RowsType, types.Any)
def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _read(builder, signature.return_type, _item(context, builder, signature, values))


@lower_builtin(operator.setitem, _RowsType, types.Any, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> None:
    builder.store(values[2], _item(context, builder, signature, values))


@infer_global(len)
class _Length(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        return types.intp(*arguments) if isinstance(arguments[0], _RowsType) else None


@lower_builtin(len, _RowsType)
def _length(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return cgutils.intp_t(signature.args[0].shape[0])


def _as_tuple(context: Any, builder: Any, rows: _RowsType, pointer: Any) -> Any:
    size = math.prod(rows.shape[1:])
    items = [
        _read(builder, kind, _row(builder, rows, pointer, k * size)) for k, kind in enumerate(rows.items)
    ]
    return context.make_tuple(builder, rows.items, items)


@lower_builtin("getiter", _RowsType)
def _iterate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    [rows] = signature.args
    iterate = context.get_function("getiter", signature.return_type(rows.items))
    return iterate(builder, [_as_tuple(context, builder, rows, values[0])])


@overload(sum, **INLINE)
def _sum(rows: Any) -> Any:
    return (lambda rows: sum(as_argument(rows))) if isinstance(rows, _RowsType) else None


overload_method(_RowsType, "uniform", **INLINE)(lambda rng, low=0.0, high=1.0: uniform)
overload_method(_RowsType, "normal", **INLINE)(lambda rng, mean=0.0, deviation=1.0: normal)


def _viewer(element: types.Type, stride: int) -> Any:
    def view(typing: Any, model: Any, array: Any, start: Any) -> Any:
        state = StateType(model.places, element, stride)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            data = context.make_array(array)(context, builder, values[1]).data
            return builder.bitcast(builder.gep(data, [values[2]]), context.get_value_type(state))

        return state(model, array, types.intp), generate

    return intrinsic(view)


# Each views a C-ordered array from a flat index: as one state, as a vector of them, or as one lane of that.
state_at, group_at, lane_at = _viewer(types.float64, 1), _viewer(VECTOR, 1), _viewer(types.float64, LANES)


@intrinsic
def as_argument(typing: Any, value: Any) -> Any:
    """Return what a model's method is given: a tuple for an array, and an integer for a lone number."""
    if isinstance(value, _RowsType):
        return value.items(value), lambda context, builder, _, given: _as_tuple(
            context, builder, value, *given
        )
    result = value if value == VECTOR else types.intp
    return result(value), lambda context, builder, _, given: context.cast(builder, *given, value, result)


@intrinsic
def _put_tuple(typing: Any, rows: Any, items: Any) -> Any:
    if len(items) != rows.shape[0] or not all(_fits(item, rows.element) for item in items):
        raise TypingError(f"it must always return {rows.shape[0]} numbers")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for row, (kind, item) in enumerate(zip(items, cgutils.unpack_tuple(builder, values[1]), strict=True)):
            builder.store(
                context.cast(builder, item, kind, rows.element), _row(builder, rows, values[0], row)
            )

    return types.none(rows, items), generate


def put(rows: Any, values: Any) -> None:
    """Fill an array of the state with what a model's method returned: a tuple, an array or one number."""
    rows[:] = flat(values)


@overload(put, **INLINE)
def _put(rows: Any, values: Any) -> Any:
    def put_each(rows: Any, values: Any) -> None:
        for row in range(len(rows)):
            rows[row] = values[row]

    if isinstance(values, _RowsType | types.Array | types.List):
        return put_each
    if isinstance(values, types.BaseTuple):
        return lambda rows, values: _put_tuple(rows, values)
    return lambda rows, values: _put_tuple(rows, (values,))


STAND_INS[state_at] = lambda model, array, start: State(model.places, array.reshape(-1)[start:])
STAND_INS[as_argument] = lambda value: tuple(value) if np.ndim(value) else int(value)
