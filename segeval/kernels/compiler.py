"""How kernels are compiled, and the vector instructions that they share."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from segeval.arrays import Column

Function = TypeVar("Function", bound=Callable[..., Any])
_intrinsic = cast(Callable[[Callable[..., Any]], Callable[..., Any]], intrinsic)

LANES = 64
# Unsigned indices spare Numba its test for negative ones.
u64 = np.uint64


class _KeyedFiles:
    """Numba's files of machine code, each of which here also says what it was compiled for.

    Numba numbers them. Two processes that compile at once may take one number for different
    types, and a kernel would then misread its arrays.
    """

    def __init__(self, files: Any) -> None:
        self._files, self._source = files, files._source_stamp  # noqa: SLF001
        self.flush = files.flush

    def save(self, key: object, code: object) -> None:
        self._files.save(key, ((key, self._source), code))

    def load(self, key: object) -> object:
        found = self._files.load(key)
        return found[1] if found and found[0] == (key, self._source) else None


@cache
def _quick_cache_class() -> Any:
    """It rests on private parts of Numba. Where those have changed, kernels are compiled anew."""
    from numba.core.caching import FunctionCache

    class QuickCache(FunctionCache):  # type: ignore[misc]
        """Loads a kernel without importing all that compiling needs, which outlasts most scans."""

        def __init__(self, function: Callable[..., Any]) -> None:
            super().__init__(function)
            self._cache_file: Any = _KeyedFiles(self._cache_file)

        def load_overload(self, *arguments: Any, **keywords: Any) -> Any:
            try:
                return self._load_overload(*arguments, **keywords)
            except Exception:  # a damaged file, as a full disk leaves, can raise anything too
                with suppress(Exception):
                    self.flush()
                return None

        def save_overload(self, *arguments: Any, **keywords: Any) -> None:
            with suppress(Exception):
                super().save_overload(*arguments, **keywords)

    return QuickCache


def kernel(function: Function) -> Function:
    """Compile on first use, for the types in use, and keep the result if there is a place to."""
    # Kernels allocate nothing, so they need none of Numba's runtime, which is slow to start.
    options = {"nogil": True, "error_model": "numpy", "_nrt": False, "forceinline": True}
    compiled = numba.njit(no_cfunc_wrapper=True, **options)(function)
    # They use no extension either, and Numba would search every installed package for one.
    compiled._compilation_chain_init_hook = lambda: None  # noqa: SLF001
    with suppress(Exception):  # no folder is writable, or Numba has changed
        compiled._cache = _quick_cache_class()(function)  # noqa: SLF001
    return cast(Function, compiled)


def flat(array: Column, dtype: np.dtype[np.generic] | None = None) -> Column:
    """A contiguous, read-only 1-D view, so that a kernel is compiled for one kind of array."""
    view = np.ascontiguousarray(array, dtype).reshape(-1)
    view.flags.writeable = False
    return view


@_intrinsic
def run_ends(_: Any, array: Any, start: Any) -> Any:
    """Bit i says whether `array[start + i]` differs from the element after it.

    It reads `LANES + 1` elements. LLVM lowers the vector type to whatever the processor has.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        starts = arguments[1], builder.add(arguments[1], arguments[1].type(1))
        places = (_lanes_at(context, builder, signature.args[0], arguments[0], at) for at in starts)
        pair = (builder.load(own, align=1) for own in places)
        return builder.bitcast(builder.icmp_unsigned("!=", *pair), ir.IntType(LANES))

    return types.uint64(array, types.uint64), generate


@_intrinsic
def copy_lanes(_: Any, array: Any, start: Any, source: Any, source_start: Any) -> Any:
    """Set `LANES` elements from `array[start]` on to those from `source[source_start]` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target, taken = (
            _lanes_at(context, builder, signature.args[of], *arguments[of : of + 2])
            for of in (0, 2)
        )
        builder.store(builder.load(taken, align=1), target, align=1)
        return context.get_dummy_value()

    return types.void(array, types.uint64, source, types.uint64), generate


@_intrinsic
def array_at(_: Any, like: Any, address: Any) -> Any:
    """The array of this one's type and size that lies at an address. The caller keeps it alive.

    A tuple of arrays would have a kernel compiled again for each length.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        array.data = builder.inttoptr(arguments[1], array.data.type)
        return array._getvalue()  # noqa: SLF001

    return like(like, types.uint64), generate


@_intrinsic
def equal_lanes(_: Any, array: Any, start: Any, value: Any) -> Any:
    """Bit i says whether `array[start + i]` is this value. It reads `LANES` elements."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes, repeated = _lanes_and_value(context, builder, signature, arguments)
        is_equal = builder.icmp_unsigned("==", builder.load(lanes, align=1), repeated)
        return builder.bitcast(is_equal, ir.IntType(LANES))

    return types.uint64(array, types.uint64, array.dtype), generate


@_intrinsic
def fill_lanes(_: Any, array: Any, start: Any, value: Any) -> Any:
    """Set `LANES` elements from `array[start]` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes, repeated = _lanes_and_value(context, builder, signature, arguments)
        builder.store(repeated, lanes, align=1)
        return context.get_dummy_value()

    return types.void(array, types.uint64, array.dtype), generate


@_intrinsic
def add_lanes(_: Any, array: Any, start: Any, source: Any, other: Any, other_start: Any) -> Any:
    """Set `LANES` bytes from `array[start]` on to those from `source` on plus the other's.

    LLVM will not do this by itself where an array is both read and written.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target, *terms = (
            _lanes_at(context, builder, signature.args[of], arguments[of], arguments[at])
            for of, at in ((0, 1), (0, 2), (3, 4))
        )
        builder.store(builder.add(*(builder.load(own, align=1) for own in terms)), target, align=1)
        return context.get_dummy_value()

    return types.void(array, types.uint64, types.uint64, other, types.uint64), generate


def _lanes_at(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    """A pointer to the vector of an array of integers that starts at an index."""
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(ir.IntType(kind.dtype.bitwidth), LANES)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _lanes_and_value(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    """A pointer to the vector that starts at an index, and a vector of one value."""
    array, start, value = arguments
    vector, word = ir.VectorType(value.type, LANES), ir.IntType(32)
    first = builder.insert_element(vector(None), value, word(0))
    repeated = builder.shuffle_vector(first, first, ir.VectorType(word, LANES)(None))
    return _lanes_at(context, builder, signature.args[0], array, start), repeated


@_intrinsic
def set_bits(_: Any, bits: Any) -> Any:
    """How many bits are set."""
    return types.uint64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@_intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit, of which there must be one."""
    nonzero = ir.Constant(ir.IntType(1), 1)
    return types.uint64(types.uint64), lambda _, builder, __, args: builder.cttz(args[0], nonzero)


@_intrinsic
def highest_bit(_: Any, bits: Any) -> Any:
    """The position of the highest set bit, of which there must be one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(ir.IntType(64)(63), builder.ctlz(arguments[0], ir.IntType(1)(1)))

    return types.uint64(types.uint64), generate


@_intrinsic
def float_bits(_: Any, value: Any) -> Any:
    """The bit pattern of a float64."""
    word = ir.IntType(64)
    return types.int64(types.float64), lambda _, builder, __, args: builder.bitcast(args[0], word)


@_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for `array[index]` to be brought into cache. An index past the end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, is_data = word(0), word(3), word(1)
        builder.call(function, [address, for_reading, keep_close, is_data])
        return context.get_dummy_value()

    return types.void(array, types.uint64), generate
