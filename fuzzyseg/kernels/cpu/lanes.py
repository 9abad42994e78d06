"""A run of neighbouring pixels as one Numba value, which the formulas take in place of a float.

LLVM vectorises only innermost loops, so with plain floats each loop over classes or bands has to
go outside the one over pixels, and pass its totals through memory. With lanes they stay in
registers. LLVM maps them to whatever vectors the processor has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from fuzzyseg.kernels import formulas

LANES = 32 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 16
"""Two registers' worth: enough to hide what short loops cost, and few enough not to spill."""

# Its stubs describe the compiler's side of an intrinsic, not how a kernel calls it.
intrinsic: Any = extending.intrinsic


class Lanes(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


FLOATS, INTEGERS = Lanes(types.float32), Lanes(types.int32)
_INT = cgutils.int32_t
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES)


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _FLOATS if lanes == FLOATS else _INTEGERS)


def _counting(first: int, step: int = 1) -> ir.Constant:
    return _INTEGERS([first + step * lane for lane in range(LANES)])


def _repeated(builder: Any, number: Any) -> Any:
    blank = ir.VectorType(number.type, LANES)(None)
    first = builder.insert_element(blank, number, _INT(0))
    return builder.shuffle_vector(first, blank, _INTEGERS(None))


def _call(builder: Any, name: str, result: ir.Type, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _define(function: Any, emit: Callable[..., Any], result: Lanes | None = None) -> None:
    """Give a function a meaning for lanes. A plain number beside them counts in every lane."""

    def lanes_among(kinds: tuple) -> Any:
        return next((kind for kind in kinds if isinstance(kind, Lanes)), None)

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, kinds: tuple, _: dict) -> Any:
            return (lanes := lanes_among(kinds)) and (result or lanes)(*kinds)

    def lower(context: Any, builder: Any, signature: Any, values: tuple) -> Any:
        lanes, operands = lanes_among(signature.args), list(values)
        for at, kind in enumerate(signature.args):
            if kind != lanes:
                operands[at] = _repeated(
                    builder, context.cast(builder, values[at], kind, lanes.dtype)
                )
        return emit(builder, *operands)

    for first in ((Lanes,), (types.Number, Lanes)):
        lower_builtin(function, *first, types.VarArg(types.Any))(lower)


def if_above(a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, since an `if` would have to choose for them all."""
    return then if a > b else otherwise


def _if_above(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b) if a.type == _FLOATS else builder.add(a, b)


def _subtract(builder: Any, a: Any, b: Any) -> Any:
    return builder.fsub(a, b) if a.type == _FLOATS else builder.sub(a, b)


_define(operator.add, _add)
_define(operator.iadd, _add)
_define(operator.sub, _subtract)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.lshift, ir.IRBuilder.shl)
_define(operator.rshift, ir.IRBuilder.ashr)
_define(if_above, _if_above)
_define(max, lambda builder, a, b: _if_above(builder, a, b, a, b))
_define(min, lambda builder, a, b: _if_above(builder, b, a, a, b))
_define(math.sqrt, lambda builder, a: _call(builder, f"llvm.sqrt.v{LANES}f32", _FLOATS, a))
_define(formulas.bits_of, lambda builder, a: builder.bitcast(a, _INTEGERS), INTEGERS)
_define(formulas.from_bits, lambda builder, a: builder.bitcast(a, _FLOATS), FLOATS)
_define(formulas.as_float, lambda builder, a: builder.sitofp(a, _FLOATS), FLOATS)


def _emitting(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, values: emit(builder, *values)


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return FLOATS(types.float32), _emitting(_repeated)


@intrinsic
def either_side(_: Any, before: Any, lanes: Any, after: Any) -> Any:
    """Each pixel's left neighbour plus its right one, given three runs in a row."""

    def emit(builder: Any, before: Any, lanes: Any, after: Any) -> Any:
        left = builder.shuffle_vector(before, lanes, _counting(LANES - 1))
        return builder.fadd(left, builder.shuffle_vector(lanes, after, _counting(1)))

    return FLOATS(FLOATS, FLOATS, FLOATS), _emitting(emit)


@intrinsic
def add_up(_: Any, lanes: Any) -> Any:
    def emit(builder: Any, total: Any) -> Any:
        for halvings in range(1, LANES.bit_length()):
            upper = builder.shuffle_vector(total, total, _counting(LANES >> halvings))
            total = builder.fadd(total, upper)
        return builder.extract_element(total, _INT(0))

    return types.float32(FLOATS), _emitting(emit)


def _access(context: Any, builder: Any, signature: Any, values: tuple) -> tuple[Any, Any]:
    """The address of `array[index]` as one of lanes, and how many pixels its row has left."""
    # Unrolling loops over lanes gains nothing, and takes a quarter of the time to compile.
    builder.function.attributes.add("optsize")
    kind, index_kinds = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    places = zip(cgutils.unpack_tuple(builder, values[1]), index_kinds, strict=True)
    index = [context.cast(builder, *place, types.intp) for place in places]
    address = cgutils.get_item_pointer(context, builder, kind, array, index)
    stored = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    left = builder.sub(builder.extract_value(array.shape, kind.ndim - 1), index[-1])
    return builder.bitcast(address, stored.as_pointer()), left


def _within_row(builder: Any, address: Any, left: Any, written: Any = None) -> Any:
    """Read, or else write. Only a row's end takes a mask, as some processors are slow with them."""
    stored, is_whole = address.type.pointee, builder.icmp_signed(">=", left, left.type(LANES))
    name, found = (
        f"v{LANES}{stored.element.intrinsic_name}.p0",
        cgutils.alloca_once(builder, stored),
    )
    with builder.if_else(is_whole, likely=True) as (whole, part):
        with whole:
            if written is None:
                builder.store(builder.load(address, align=1), found)
            else:
                builder.store(written, address, align=1)
        with part:
            count = _repeated(builder, builder.trunc(left, _INT))
            where = address, _INT(1), builder.icmp_signed("<", _counting(0), count)
            if written is None:
                builder.store(
                    _call(builder, f"llvm.masked.load.{name}", stored, *where, stored(None)), found
                )
            else:
                _call(builder, f"llvm.masked.store.{name}", ir.VoidType(), written, *where)
    return builder.load(found)


@intrinsic
def read(_: Any, array: Any, index: Any) -> Any:
    """Lanes from `array[index]` onwards, and 0 past the row's end. It holds float32 or bytes."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        lanes = _within_row(builder, *_access(context, builder, *call))
        return lanes if lanes.type == _FLOATS else builder.uitofp(lanes, _FLOATS)

    return (FLOATS(array, index), emit) if _holds(array, types.boolean) else None


@intrinsic
def write(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `read`: lanes past the row's end are dropped."""

    def emit(context: Any, builder: Any, signature: Any, values: tuple) -> None:
        (address, left), lanes = _access(context, builder, signature, values), values[2]
        if address.type.pointee != _FLOATS:
            lanes = builder.trunc(builder.fptosi(lanes, _INTEGERS), address.type.pointee)
        _within_row(builder, address, left, lanes)

    return (types.void(array, index, FLOATS), emit) if _holds(array, types.uint8) else None


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """A quicker `read`, for float32 buffers with room for whole lanes."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_access(context, builder, *call)[0], align=4)

    return (FLOATS(array, index), emit) if _holds(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """A quicker `write`, for the same buffers."""

    def emit(context: Any, builder: Any, signature: Any, values: tuple) -> None:
        builder.store(values[2], _access(context, builder, signature, values)[0], align=4)

    return (types.void(array, index, FLOATS), emit) if _holds(array) else None


def _holds(array: types.Array, *other_dtypes: types.Type) -> bool:
    """Anything else would be misread, so it fails to compile."""
    return array.layout == "C" and array.dtype in (types.float32, *other_dtypes)
