"""What `self` is in compiled code: a model's constants, by value, with its methods as part of the type."""

import hashlib
from functools import cache
from typing import Any

import numba
from numba import types
from numba.core.imputils import impl_ret_borrowed, lower_getattr_generic
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.extending import NativeValue, lower_builtin, models, register_model, unbox

from .state import Place

# By the name of a type, which has to be pickled without them.
_methods: dict[str, dict[str, Any]] = {}


class CompiledModel:
    """What a kernel takes as its model.

    Args:
        key: A digest of the methods' code. With the layout and the constants' types, it names a cache file.
        methods: Compiled functions, whose first argument is the model.
        constants: Numbers, tuples and arrays. Other values of the same types need no new compile.
        places: The layout of its state.
    """

    def __init__(
        self, key: str, methods: dict[str, Any], constants: dict[str, Any], places: dict[str, Place]
    ) -> None:
        self.values = tuple(constants.values())
        self._numba_type_ = _ModelType(key, tuple(constants), numba.typeof(self.values), places)
        _methods[self._numba_type_.name] = methods


class _ModelType(types.Type):
    def __init__(self, key: str, names: tuple[str, ...], values: Any, places: dict[str, Place]) -> None:
        self.names, self.values, self.places = names, values, places
        digest = hashlib.sha256(repr((key, names, values, places)).encode()).hexdigest()
        super().__init__(f"model_{digest[:24]}")


@register_model(_ModelType)
class _Values(models.StructModel):
    def __init__(self, manager: Any, model: _ModelType) -> None:
        super().__init__(manager, model, [("values", model.values)])


@unbox(_ModelType)
def _unbox(model: _ModelType, given: Any, c: Any) -> NativeValue:
    values = c.pyapi.object_getattr_string(given, "values")
    native, struct = c.unbox(model.values, values), c.context.make_helper(c.builder, model)
    c.pyapi.decref(values)
    struct.values = native.value
    return NativeValue(struct._getvalue(), native.is_error, native.cleanup)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = _ModelType

    def generic_resolve(self, model: _ModelType, name: str) -> types.Type | None:  # type: ignore[override]
        if name in model.names:
            return model.values[model.names.index(name)]
        return types.BoundFunction(_method(name), model) if name in _methods[model.name] else None


@lower_getattr_generic(_ModelType)
def _constant(context: Any, builder: Any, model: _ModelType, value: Any, name: str) -> Any:
    place = model.names.index(name)
    constant = builder.extract_value(context.make_helper(builder, model, value).values, place)
    return impl_ret_borrowed(context, builder, model.values[place], constant)


@cache
def _method(name: str) -> type:
    """Teach numba to call the method of this name, on any model."""

    def function(model: _ModelType) -> Any:
        return types.Dispatcher(_methods[model.name][name])

    class Method(AbstractTemplate):
        key = (_ModelType, name)
        this: _ModelType

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return (
                function(self.this).get_call_type(self.context, (self.this, *arguments), keywords).as_method()
            )

    @lower_builtin(Method.key, _ModelType, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compiled = context.get_function(function(signature.args[0]), signature)
        context.add_linking_libs(getattr(compiled, "libs", ()))
        return compiled(builder, values)

    cpu_target.target_context.refresh()
    return Method
