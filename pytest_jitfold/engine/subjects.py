"""From whatever the user passed to the compiled specialisation that this call runs."""

from __future__ import annotations

import ctypes
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numba
import numpy as np
from numba.core import errors, types
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher, OmittedArg
from numba.core.registry import cpu_target

from pytest_jitfold.engine import driver, lines, loaded, ufuncs
from pytest_jitfold.errors import CannotMeasure

Args = tuple[Any, ...]
Kwargs = dict[str, Any]
CompileError = errors.NumbaError
_VOLATILE = re.compile(r" at 0x[0-9a-fA-F]+|#[0-9a-f]+|<iv=None>")


@dataclass
class Subject:
    """Plain Python or NumPy: it can be called and timed, and nothing else."""

    label: str
    invoke: Callable[..., Any]

    def as_declared(self, result: Any) -> Any:
        """Numba returns a float32 as a Python float, which would be compared too strictly."""
        return result


@dataclass
class Compiled(Subject):
    source: Any  # the Python function, if it is known
    entries: list[int]  # the machine code that the caller enters
    marked_entries: Callable[[], list[int]]  # the same, from a twin that has line information
    passed: list[int] = field(default_factory=list, kw_only=True)  # functions that arrive as pointers


@dataclass
class Function(Compiled):
    argtypes: tuple[Any, ...]
    restype: Any
    fold: Callable[[Args, Kwargs], Args]
    finalizer: int = 0
    fastmath: bool = False

    @property
    def allows_any_stride(self) -> bool:
        return any(isinstance(kind, types.Array) and kind.layout == "A" for kind in self.argtypes)

    def as_declared(self, result: Any) -> Any:
        return _narrowed(result, self.restype)

    def pack(self, args: Args, kwargs: Kwargs) -> driver.Pack:
        values = self.fold(args, kwargs)
        return driver.Pack(self.argtypes, values)

    def runner(self, entries: Sequence[int], site: int = 0) -> Callable[[Any, int, int], int]:
        loop, table = (
            driver.loop(self.argtypes, self.restype, site),
            driver.pointers([*entries, self.finalizer]),
        )
        return lambda packs, repeats, clock: loop(table, packs, repeats, clock)


@dataclass
class Ufunc(Compiled):
    loop: ufuncs.Loop


def _narrowed(value: Any, kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return tuple(map(_narrowed, value, kind))
    if isinstance(kind, types.Generator):
        return [_narrowed(item, kind.yield_type) for item in value]
    if isinstance(kind, types.Optional) and value is not None:
        return _narrowed(value, kind.type)
    return np.dtype(kind.name).type(value) if kind in (types.float32, types.complex64) else value


def name_of(fn: Any) -> str:
    return str(getattr(fn, "__name__", type(fn).__name__))


def resolve(fn: Any, args: Args, kwargs: Kwargs) -> Subject:
    """Compile `fn` for these arguments, unless it is already."""
    if numba.config.DISABLE_JIT:
        raise CannotMeasure("NUMBA_DISABLE_JIT is set, so nothing is compiled. Unset it for these tests.")
    try:
        return _resolve(fn, args, kwargs)
    except (CompileError, TypeError, ValueError) as error:
        raise CannotMeasure(
            f"{name_of(fn)} cannot be compiled or called with these arguments. "
            f"Pass values that Numba can type and that the function accepts.\n{error}"
        ) from error


def _resolve(fn: Any, args: Args, kwargs: Kwargs) -> Subject:
    if isinstance(fn, Dispatcher):
        return _specialise(fn, (), args, kwargs)
    if isinstance(fn, CFunc):
        return _callback(fn, args, kwargs)
    if loop := ufuncs.find_loop(fn, args, kwargs):
        label = f"{name_of(fn)}({loop.types})"
        return Ufunc(label, fn, loop.source, [loop.address], lambda: [loop.marked_address()], loop)
    if method := jitclass_method(fn):
        return _specialise(method, (fn.__self__,) if inspect.ismethod(fn) else (), args, kwargs)
    if implementation := _overload(fn, args, kwargs):
        return _specialise(implementation, (), args, kwargs)
    return Subject(f"{name_of(fn)} (Python)", fn)


def jitclass_method(fn: Any) -> Any:
    kind = getattr(getattr(fn, "__self__", None), "_numba_type_", None)
    return kind.jit_methods.get(fn.__name__) if isinstance(kind, types.ClassInstanceType) else None


def _overload(fn: Any, args: Args, kwargs: Kwargs) -> Any:
    """The implementation behind an `@overload` stub or a `register_jitable` function of the user's."""
    if not inspect.isfunction(fn) or not lines.is_users(fn):
        return None
    context = cpu_target.typing_context
    context.refresh()
    kind = context._get_global_type(fn)
    if not isinstance(kind, types.Function):
        return None
    argtypes, keywords = tuple(map(numba.typeof, args)), {k: numba.typeof(v) for k, v in kwargs.items()}
    for template in kind.templates:
        found = hasattr(template, "_get_impl") and template(context)._get_impl(argtypes, keywords)[0]
        if found:  # Numba builds these without the wrapper that a call from Python needs
            return lines.twin_of(found, "callable")
    raise TypeError(f"No overload matches {argtypes}")


def _specialise(dispatcher: Any, bound: Args, args: Args, kwargs: Kwargs) -> Function:
    signature = inspect.signature(dispatcher.py_func, follow_wrapped=False)

    def fold(args: Args, kwargs: Kwargs) -> Args:
        given = signature.bind(*bound, *args, **kwargs).arguments
        return tuple(
            given[name] if name in given else () if p.kind is p.VAR_POSITIONAL else OmittedArg(p.default)
            for name, p in signature.parameters.items()
        )

    values = fold(args, kwargs)
    result = _compile(dispatcher, values)
    name = name_of(dispatcher)
    if result.objectmode:
        raise CannotMeasure(
            f"{name} runs in object mode, so its work is done by the interpreter. Use @njit, "
            "or wrap it in a plain function to time it from Python."
        )
    argtypes, restype = tuple(result.signature.args), result.signature.return_type
    shown = ", ".join(describe(kind) for kind in argtypes if not isinstance(kind, types.Omitted))

    def marked() -> list[int]:
        twin = lines.twin_of(dispatcher)
        with lines.marking(twins=True):
            if argtypes not in twin.overloads:
                twin.compile(argtypes)
        return entries_of(twin.overloads[argtypes])[:2]

    entries = entries_of(result)
    return Function(
        f"{name}({shown})",
        lambda *args, **kwargs: dispatcher(*bound, *args, **kwargs),
        dispatcher.py_func,
        entries[:2],
        marked,
        argtypes,
        restype,
        fold,
        finalizer=sum(entries[2:]),
        fastmath=bool(dispatcher.targetoptions.get("fastmath")),
        passed=_passed_functions(values, argtypes),
    )


def _compile(dispatcher: Any, values: Args) -> Any:
    argtypes = tuple(
        types.Omitted(value.value) if isinstance(value, OmittedArg) else dispatcher.typeof_pyval(value)
        for value in values
    )
    overloads = dispatcher.overloads
    if argtypes in overloads:
        return overloads[argtypes]
    if dispatcher._can_compile:
        entry = dispatcher._compile_for_args(*values)
        return next(result for result in overloads.values() if result.entry_point is entry)
    known = [result.signature for result in overloads.values()]
    match = dispatcher.typingctx.resolve_overload(
        dispatcher.py_func, known, argtypes, {}, allow_ambiguous=False
    )
    if match is None:
        raise TypeError(f"No signature matches ({', '.join(map(describe, argtypes))}); it has {known}")
    return overloads[tuple(match.args)]


def entries_of(result: Any) -> list[int]:
    """The body; for a generator also its `next`, and its finalizer if it has one."""
    names = [result.fndesc.mangled_name]
    restype = result.signature.return_type
    if isinstance(restype, types.Generator):
        generator = result.target_context.get_generator_desc(restype)
        names += [generator.mangled_name, *[generator.llvm_finalizer_name] * restype.has_finalizer]
    return [loaded.address_of(name) for name in names]


def _passed_functions(values: Sequence[Any], kinds: Sequence[Any]) -> list[int]:
    found = []
    for value, kind in zip(values, kinds, strict=True):
        if isinstance(kind, types.BaseTuple):
            found += _passed_functions(value, list(kind))
        elif isinstance(kind, types.FunctionType) and isinstance(value, CFunc):
            found.append(value.address)
        elif isinstance(kind, types.FunctionType) and isinstance(value, Dispatcher):
            found += entries_of(value.get_compile_result(kind.signature))[:1]
    return found


def body_of(callback: Any) -> int:
    return loaded.address_of(callback.native_name.removeprefix("cfunc."))


def _callback(callback: Any, args: Args, kwargs: Kwargs) -> Function:
    signature, source = callback._sig, callback._pyfunc
    is_pointer = [isinstance(kind, (types.CPointer, types.RawPointer)) for kind in signature.args]

    def fold(args: Args, kwargs: Kwargs) -> Args:
        values = inspect.signature(source).bind(*args, **kwargs).args
        return tuple(_pointer(v) if pointer else v for v, pointer in zip(values, is_pointer, strict=True))

    def marked() -> list[int]:
        compiler = callback._compiler
        with lines.marking(twins=True):
            twin = CFunc(
                source, (signature.args, signature.return_type), compiler.locals, compiler.targetoptions
            )
            twin.compile()
        return [body_of(twin)]

    def invoke(*args: Any, **kwargs: Any) -> Any:
        kinds = callback.ctypes.argtypes
        values = zip(fold(args, kwargs), kinds, is_pointer, strict=True)
        return callback.ctypes(*(ctypes.cast(v, kind) if pointer else v for v, kind, pointer in values))

    fold(args, kwargs)
    label = f"{name_of(callback)}({', '.join(map(describe, signature.args))})"
    return Function(
        label, invoke, source, [body_of(callback)], marked, signature.args, signature.return_type, fold
    )


def _pointer(value: Any) -> int:
    return (
        value.ctypes.data if isinstance(value, np.ndarray) else ctypes.cast(value, ctypes.c_void_p).value or 0
    )


def describe(kind: Any) -> str:
    """A type as users write it in a signature, and the same in every run."""
    if isinstance(kind, types.Array):
        dims = [":"] * kind.ndim
        if dims and kind.layout in "CF":
            dims[-1 if kind.layout == "C" else 0] = "::1"
        prefix = "" if kind.mutable else "readonly "
        return f"{prefix}{describe(kind.dtype)}[{', '.join(dims) or '()'}]"
    if isinstance(kind, types.BaseNamedTuple):
        return str(kind.instance_class.__name__)
    if isinstance(kind, types.BaseTuple):
        return f"({', '.join(map(describe, kind))})"
    if isinstance(kind, types.ClassInstanceType):
        return str(kind.classname)
    if isinstance(kind, types.Dispatcher):
        return name_of(kind._wr())
    if isinstance(kind, types.ListType):
        return f"List[{describe(kind.item_type)}]"
    if isinstance(kind, types.DictType):
        return f"Dict[{describe(kind.key_type)}, {describe(kind.value_type)}]"
    if isinstance(kind, types.Record):
        return f"record({', '.join(kind.fields)})"
    return "str" if kind == types.unicode_type else _VOLATILE.sub("", str(kind))
