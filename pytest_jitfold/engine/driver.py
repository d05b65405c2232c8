"""Call a compiled function's body from a native loop, with its arguments unboxed beforehand.

The code here is written straight as LLVM IR and skips Numba's pipeline, which would take longer
than the measurement. The subject is reached through a pointer, so it cannot be inlined or removed.
"""

from __future__ import annotations

import ctypes
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.compiler import Flags
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import Environment
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack

from pytest_jitfold.engine import jit, libraries

_WORD, _POINTER = ir.IntType(64), cgutils.voidptr_t
_numbers = itertools.count()
_environment = Environment({})


@cache
def _context() -> Any:
    return cpu_target.target_context.subtarget(enable_nrt=True)


@contextmanager
def _module() -> Iterator[Any]:
    """A module that is loaded on exit into Numba's own engine, where the runtime's symbols are."""
    context = _context()
    flags = Flags()
    flags.nrt = True  # for what is compiled on our behalf, such as the hashing that unboxes a set
    with global_compiler_lock, ConfigStack().enter(flags):
        cpu_target.target_context.refresh()
        codegen = context.codegen()
        library = codegen.create_library("driver")
        module = library.create_ir_module("driver")
        with context.push_code_library(library):
            yield module
        codegen._add_module(llvm.parse_assembly(cgutils.normalize_ir_text(str(module))))
        codegen._engine.finalize_object()


def _function(module: Any, result: Any, *parameters: Any, hot: bool = False) -> Any:
    function = ir.Function(module, ir.FunctionType(result, parameters), f"jitfold_{next(_numbers)}")
    if not hot:
        function.attributes.add("noinline")
        function.attributes.add("optnone")
    return ir.IRBuilder(function.append_basic_block())


def _entry(builder: Any, result: Any, *parameters: Any) -> Any:
    address = _context().codegen()._engine.get_function_address(builder.function.name)
    return ctypes.PYFUNCTYPE(result, *parameters)(address)  # keeps the GIL, and raises a pending error


class Unboxer:
    """Turns Python arguments of one signature into a pack of native values, and releases them."""

    def __init__(self, argtypes: tuple[Any, ...]) -> None:
        context = _context()
        self.argtypes = argtypes
        self.layout = ir.LiteralStructType([context.get_value_type(kind) for kind in argtypes])
        self.blocks = 0  # reference-counted blocks among the arguments; their addresses end the pack
        with _module() as module:
            self.size = -(-context.get_abi_sizeof(self.layout) // 8)
            unbox = _function(module, _POINTER, _POINTER, _POINTER, _POINTER)
            self._emit_unbox(context, unbox)
            release = _function(module, ir.VoidType(), _POINTER)
            for kind, value in zip(argtypes, self.load(release, release.function.args[0]), strict=True):
                context.nrt.decref(release, kind, value)
            release.ret_void()
        self.unbox = _entry(unbox, None, ctypes.c_void_p, ctypes.py_object, ctypes.py_object)
        self.release = _entry(release, None, ctypes.c_void_p)

    def load(self, builder: Any, pack: Any) -> list[Any]:
        fields = builder.bitcast(pack, self.layout.as_pointer())
        return [builder.load(cgutils.gep_inbounds(builder, fields, 0, i)) for i in range(len(self.argtypes))]

    def _emit_unbox(self, context: Any, builder: Any) -> None:
        pack, values, environment = builder.function.args
        api = context.get_python_api(builder)
        api.get_env_manager(_environment, context.get_env_body(builder, environment), environment)
        fields = builder.bitcast(pack, self.layout.as_pointer())
        words = builder.bitcast(pack, _WORD.as_pointer())
        cleanups = []
        for index, kind in enumerate(self.argtypes):
            if isinstance(kind, types.Omitted):
                continue
            item, field = api.tuple_getitem(values, index), cgutils.gep_inbounds(builder, fields, 0, index)
            if isinstance(kind, (types.CPointer, types.RawPointer)) and kind != types.none:
                builder.store(builder.bitcast(api.long_as_voidptr(item), field.type.pointee), field)
                continue
            native = api.to_native_value(kind, item)
            with cgutils.if_unlikely(builder, native.is_error):
                builder.ret(_POINTER(None))
            builder.store(native.value, field)
            cleanups.append(native.cleanup)
            for _, block in context.nrt.get_meminfos(builder, kind, native.value):
                builder.store(
                    builder.ptrtoint(block, _WORD), builder.gep(words, [_WORD(self.size + self.blocks)])
                )
                self.blocks += 1
        for cleanup in filter(None, cleanups):  # safe this early: the pack keeps the Python objects alive
            cleanup()
        builder.ret(_POINTER(None))


unboxer = cache(Unboxer)


class Pack:
    """One set of unboxed arguments."""

    def __init__(self, argtypes: tuple[Any, ...], values: tuple[Any, ...]) -> None:
        self._values: tuple[Any, ...] | None = None
        self.argtypes, self._unboxer = argtypes, unboxer(argtypes)
        self._words = (ctypes.c_uint64 * (self._unboxer.size + self._unboxer.blocks + 1))()
        self.address = ctypes.addressof(self._words)
        self._unboxer.unbox(self.address, values, _environment)
        self._values = values

    @property
    def blocks(self) -> set[int]:
        return set(self._words[self._unboxer.size :]) - {0}

    def release(self) -> None:
        if self._values is not None:
            self._unboxer.release(self.address)
            self._values = None

    __del__ = release


@cache
def loop(argtypes: tuple[Any, ...], restype: Any, site: int = 0) -> Callable[..., int]:
    """`run(entries, packs, repeats, clock)` calls the subject on each pack, and gives the clock's advance.

    Each `site` gets code of its own, so that the CPU predicts one target for its indirect call.
    """
    context, layout = _context(), unboxer(argtypes)
    with _module() as module:
        table = _POINTER.as_pointer()
        builder = _function(module, _WORD, table, table, _WORD, _WORD, _POINTER, table, hot=True)
        entries, packs, count, repeats, clock, failure = builder.function.args
        clock = builder.bitcast(clock, ir.FunctionType(_WORD, []).as_pointer())
        body = builder.load(entries)

        def call(target: Any, result: Any, kinds: Sequence[Any], values: Sequence[Any]) -> tuple[Any, Any]:
            callee = builder.bitcast(target, context.call_conv.get_function_type(result, kinds).as_pointer())
            callee.args = [ir.Constant(kind, None) for kind in callee.type.pointee.args]
            status, value = context.call_conv.call_function(builder, callee, result, kinds, values)
            with cgutils.if_unlikely(
                builder, builder.and_(status.is_error, builder.not_(status.is_stop_iteration))
            ):
                builder.call(clock, [])
                builder.store(builder.inttoptr(status.code, _POINTER), failure)
                builder.store(builder.bitcast(status.excinfoptr, _POINTER), builder.gep(failure, [_WORD(1)]))
                builder.ret(_WORD(-1))
            return status, value

        started = builder.call(clock, [])
        with cgutils.for_range(builder, count) as outer:
            # Read once: a load from the pack can stall on the subject's stores, by the chance of its address.
            values = layout.load(builder, builder.load(builder.gep(packs, [outer.index])))
            with cgutils.for_range(builder, repeats):
                status, result = call(body, restype, argtypes, values)
                if isinstance(restype, types.Generator):
                    _emit_drain(builder, call, entries, restype, result)
                else:
                    _emit_drop(builder, status, restype, result)
        builder.ret(builder.sub(builder.call(clock, []), started))
    pointer, word = ctypes.c_void_p, ctypes.c_int64
    native = _entry(builder, word, pointer, pointer, word, word, pointer, pointer)
    error = (ctypes.c_void_p * 2)()

    def run(entries: Any, packs: Any, repeats: int, clock: int) -> int:
        elapsed = native(entries, packs, len(packs), repeats, clock, error)
        if elapsed < 0:
            _raiser()(error[0], error[1])
        return int(elapsed)

    return run


def _emit_drop(builder: Any, status: Any, kind: Any, value: Any) -> None:
    if isinstance(kind, types.Optional):  # returned as the bare value, with None in the status
        with builder.if_then(builder.not_(status.is_none)):
            _context().nrt.decref(builder, kind.type, value)
    else:
        _context().nrt.decref(builder, kind, value)


def _emit_drain(builder: Any, call: Any, entries: Any, kind: Any, generator: Any) -> None:
    again, body, done = (builder.append_basic_block() for _ in range(3))
    builder.branch(again)
    builder.position_at_end(again)
    status, item = call(builder.load(builder.gep(entries, [_WORD(1)])), kind.yield_type, [kind], [generator])
    builder.cbranch(status.is_stop_iteration, done, body)
    builder.position_at_end(body)
    _emit_drop(builder, status, kind.yield_type, item)
    builder.branch(again)
    builder.position_at_end(done)
    if kind.has_finalizer:
        finalizer = ir.FunctionType(ir.VoidType(), [generator.type]).as_pointer()
        builder.call(builder.bitcast(builder.load(builder.gep(entries, [_WORD(2)])), finalizer), [generator])


@cache
def _raiser() -> Any:
    """Turns a failed call's status into the Python exception, and frees what it carried."""
    from numba.core.callconv import excinfo_ptr_t

    context = _context()
    with _module() as module:
        builder = _function(module, ir.VoidType(), _POINTER, excinfo_ptr_t)
        code, info = builder.function.args
        status = context.call_conv._get_return_status(builder, builder.ptrtoint(code, ir.IntType(32)), info)
        context.call_conv.raise_error(builder, context.get_python_api(builder), status)
        builder.ret_void()
    return _entry(builder, None, ctypes.c_void_p, ctypes.c_void_p)


@cache
def nanosecond_clock() -> int:
    """The address of a native `int64 ()` that reads the clock of `time.perf_counter_ns`."""
    if sys.version_info < (3, 13):
        return libraries.address(ctypes.pythonapi._PyTime_GetPerfCounter)
    read = libraries.address(ctypes.pythonapi.PyTime_PerfCounterRaw)
    source = f"""define i64 @jitfold_clock() {{
      %now = alloca i64
      call i32 inttoptr (i64 {read} to i32 (i64*)*)(i64* %now)
      %value = load i64, i64* %now
      ret i64 %value
    }}"""
    return jit.load_ir(source)("jitfold_clock")


def pointers(addresses: Sequence[int]) -> Any:
    return (ctypes.c_void_p * len(addresses))(*addresses)


def references(block: int) -> ctypes.c_int64:
    """The reference count of one of the runtime's blocks, which is its first word."""
    return ctypes.c_int64.from_address(block)


def release_block(block: int) -> None:
    from numba.core.runtime import _nrt_python

    ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(_nrt_python.c_helpers["MemInfo_release"])(block)
