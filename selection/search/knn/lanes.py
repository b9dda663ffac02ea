"""Vector steps of the KNN kernel, each over LANES rows or boxes at once.

numba's own vectoriser keeps the running sums in memory. These few intrinsics keep them in
registers, and LLVM lowers them to whatever the processor has. Sums run in column order with no
fused multiply-add, so they equal numpy's to the bit, and a box is never further than a row in it.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32
_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)


class _Emitter:
    """The arguments of one intrinsic call, and the vector instructions on them."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def vector_at(self, array: Any, index: Any) -> Any:
        return self.builder.gep(self.builder.bitcast(array.data, _FLOATS.as_pointer()), [index])

    def load(self, array: Any, index: Any) -> Any:
        return self.builder.load(self.vector_at(array, index), align=4)

    def item(self, array: Any, index: Any) -> Any:
        return self.builder.load(self.builder.gep(array.data, [index]))

    def repeat(self, value: Any) -> Any:
        first = self.builder.insert_element(_FLOATS(None), value, _INT(0))
        return self.builder.shuffle_vector(first, first, _INTS(None))

    def pick(self, comparison: str, left: Any, right: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(comparison, left, right), left, right)


def _emit_distances(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    emit = _Emitter(context, builder, signature, arguments)
    *sides, block, columns, point, out, slot = emit.arguments
    start = builder.mul(block, builder.extract_value(sides[0].shape, 1))
    total = cgutils.alloca_once_value(builder, _FLOATS(None))
    with cgutils.for_range(builder, columns.nitems) as loop:
        place = builder.add(start, emit.item(columns, loop.index))
        value = emit.repeat(emit.item(point, loop.index))
        nearest = emit.load(sides[0], place)
        if len(sides) == 2:
            nearest = emit.pick("<", emit.pick(">", value, nearest), emit.load(sides[1], place))
        gap = builder.fsub(nearest, value)
        builder.store(builder.fadd(builder.load(total), builder.fmul(gap, gap)), total)
    builder.store(builder.load(total), emit.vector_at(out, slot), align=4)


@intrinsic
def row_distances(_: Any, rows: Any, block: Any, columns: Any, point: Any, out: Any, slot: Any) -> Any:
    """out[slot] = squared distances from `point` to the rows in rows[block, columns]."""
    return types.void(rows, types.intp, columns, point, out, types.intp), _emit_distances


@intrinsic
def box_distances(
    _: Any, low: Any, high: Any, group: Any, columns: Any, point: Any, out: Any, slot: Any
) -> Any:
    """out[slot] = squared distances from `point` to the boxes from low[group] to high[group]."""
    return types.void(low, high, types.intp, columns, point, out, types.intp), _emit_distances


@intrinsic
def lanes_within(_: Any, values: Any, slot: Any, radius: Any) -> Any:
    """One bit for each of values[slot] that is at most `radius`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit = _Emitter(context, builder, signature, arguments)
        values, slot, radius = emit.arguments
        within = builder.fcmp_ordered("<=", emit.load(values, slot), emit.repeat(radius))
        return builder.zext(builder.bitcast(within, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(values, types.intp, types.float32), generate


@intrinsic
def least_above(_: Any, values: Any, slot: Any, floor: Any) -> Any:
    """The least of values[slot] above `floor`, or infinity. No value may be negative."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit = _Emitter(context, builder, signature, arguments)
        values, slot, floor = emit.arguments
        vector = emit.load(values, slot)
        above = builder.fcmp_ordered(">", vector, emit.repeat(floor))
        kept = builder.select(above, vector, emit.repeat(ir.FloatType()(float("inf"))))
        # Such floats sort as their bits do, and the integer minimum need not mind NaN.
        least = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_INT, [_INTS]), f"llvm.vector.reduce.umin.v{LANES}i32"
        )
        return builder.bitcast(builder.call(least, [builder.bitcast(kept, _INTS)]), ir.FloatType())

    return types.float32(values, types.intp, types.float32), generate


@intrinsic
def count_lanes(_: Any, lanes: Any) -> Any:
    return types.int64(types.int64), lambda _context, builder, _signature, given: builder.ctpop(given[0])


@intrinsic
def first_lane(_: Any, lanes: Any) -> Any:
    return types.int64(types.int64), lambda _context, builder, _signature, given: builder.cttz(
        given[0], cgutils.true_bit
    )
