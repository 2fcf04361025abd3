"""A fixed-length vector type for Numba, so that a kernel's running sums stay in registers.

Offsets count elements from the start of a C-contiguous array of any rank, and are not checked.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # callers leave out each one's first argument

_INT = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """The address that a call's first two arguments, an array and an offset, name."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), pointee.as_pointer())


def _declare(builder: Any, name: str, result: Any, args: list[Any]) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return cgutils.get_or_insert_function(builder.module, kind, name)


@intrinsic(prefer_literal=True)
def zeros(_: Any, like: Any, lanes: Any) -> Any:
    """`lanes` zeros of the array's element type."""
    vector = Vector(like.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.Constant(context.get_value_type(vector), None)

    return vector(like, lanes), emit


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """`array.flat[offset : offset + lanes]`."""
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(vector)
        return builder.load(_address(context, builder, signature, args, kind), align=4)

    return vector(array, types.intp, lanes), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """`array.flat[offset : offset + lanes] = vector`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=4)

    return types.void(array, types.intp, vector), emit


@intrinsic
def add_scaled(_: Any, total: Any, factor: Any, vector: Any) -> Any:
    """`total + factor * vector`, for a scalar factor."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(ir.Constant(args[0].type, None), args[1], _INT(0))
        everywhere = ir.Constant(ir.VectorType(_INT, vector.lanes), None)
        factors = builder.shuffle_vector(first, first, everywhere)
        product = builder.fmul(factors, args[2], flags=["contract"])
        return builder.fadd(args[0], product, flags=["contract"])

    return vector(vector, vector.dtype, vector), emit


@intrinsic
def lanes_above(_: Any, left: Any, right: Any) -> Any:
    """A bit for each lane in which `left > right`, the first lane lowest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(left.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(left, right), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit


@intrinsic(prefer_literal=True)
def prefetch(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Starts to fetch what `load` would read. Any offset is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = _address(context, builder, signature, args, ir.IntType(8))
        for line in range(0, lanes.literal_value * array.dtype.bitwidth // 8, 64):
            hint = [builder.gep(start, [_INT(line)]), _INT(0), _INT(3), _INT(1)]
            builder.call(_declare(builder, "llvm.prefetch.p0", ir.VoidType(), hint), hint)

    return types.void(array, types.intp, lanes), emit
