"""Pass a named tuple of arrays between kernels as one pointer.

numba passes a tuple by value and counts references to each array in it at every call. For a
sampler's data and state, that code takes longer to compile than the arithmetic does.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

_intrinsic: Any = intrinsic  # an intrinsic is called without its first parameter


class _ReferenceType(types.Type):
    def __init__(self, target: Any) -> None:
        super().__init__(f"Reference({target})")
        self.target = target

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return "Reference", (self.target,)


@register_model(_ReferenceType)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference_type: Any) -> None:
        pointer_type = manager.lookup(reference_type.target).get_value_type().as_pointer()
        super().__init__(manager, reference_type, pointer_type)


@infer_getattr
class _FieldTemplate(AttributeTemplate):
    key = _ReferenceType

    def generic_resolve(self, reference_type: Any, name: str) -> Any:  # type: ignore[override]
        target = reference_type.target
        return target[target.fields.index(name)] if name in target.fields else None


@lower_getattr_generic(_ReferenceType)
def _load_field(context: Any, builder: Any, reference_type: Any, pointer: Any, name: str) -> Any:
    index = reference_type.target.fields.index(name)
    field_type = reference_type.target[index]
    value = builder.load(cgutils.gep_inbounds(builder, pointer, 0, index))
    if not isinstance(field_type, types.Array):
        context.nrt.incref(builder, field_type, value)
        return value
    # The Python caller owns the array. Without a meminfo, LLVM deletes the reference counting.
    array = context.make_array(field_type)(context, builder, value)
    array.meminfo = cgutils.get_null_value(array.meminfo.type)
    return array._getvalue()


@_intrinsic
def borrow(typing_context: Any, value: Any) -> Any:
    """A reference to a named tuple that Python passed to the current kernel.

    It has the tuple's fields. Neither it nor its arrays may be returned to Python.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return _ReferenceType(value)(value), generate
