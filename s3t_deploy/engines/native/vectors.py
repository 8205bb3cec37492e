"""The one loop that LLVM does not vectorise well by itself, written with its portable vector type."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 128  # int16 sums held in registers: 4 with AVX-512, 8 with AVX2, 16 with NEON


@intrinsic
def add_rows(context: Any, sums: Any, table: Any, rows: Any, first: Any, stop: Any) -> Any:
    """sums[:LANES] += table[rows[i], :LANES] for i in range(first, stop), in wrapping int16."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(ir.IntType(16), LANES)
        sums, table, rows = (context.make_array(signature.args[i])(context, builder, values[i]).data for i in range(3))
        sums, table = (builder.bitcast(pointer, vector.as_pointer()) for pointer in (sums, table))
        total = cgutils.alloca_once_value(builder, builder.load(sums, align=2))
        with cgutils.for_range(builder, values[4], start=values[3]) as loop:
            row = builder.zext(builder.load(builder.gep(rows, [loop.index])), cgutils.intp_t)
            builder.store(builder.add(builder.load(total), builder.load(builder.gep(table, [row]), align=2)), total)
        builder.store(builder.load(total), sums, align=2)
        return context.get_dummy_value()

    return types.void(sums, table, rows, types.intp, types.intp), generate
