"""The loops that NumPy runs for `@vectorize` and `@guvectorize` functions."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numba.np.ufunc import _internal
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc

from pytest_jitfold.engine import libraries, lines
from pytest_jitfold.errors import CannotMeasure


class _UfuncObject(ctypes.Structure):
    """The start of NumPy's public `PyUFuncObject`."""

    _fields_ = [
        ("header", ctypes.c_char * object.__basicsize__),
        ("counts", ctypes.c_int * 4),
        ("functions", ctypes.POINTER(ctypes.c_void_p)),
    ]


def loop_addresses(ufunc: np.ufunc) -> list[int]:
    functions = _UfuncObject.from_address(id(ufunc)).functions
    return [address or 0 for address in functions[: ufunc.ntypes]] if functions else [0] * ufunc.ntypes


@dataclass
class Loop:
    owner: Any
    ufunc: np.ufunc
    index: int
    casts: bool  # NumPy converts an array first, through buffers of its own

    @property
    def address(self) -> int:
        return loop_addresses(self.ufunc)[self.index]

    @property
    def dtypes(self) -> list[np.dtype[Any]]:
        return [np.dtype(code) for code in self.ufunc.types[self.index].replace("->", "")]

    @property
    def types(self) -> str:
        return ", ".join(dtype.name for dtype in self.dtypes[: self.ufunc.nin])

    @property
    def source(self) -> Any:
        return None if isinstance(self.owner, np.ufunc) else self.owner._dispatcher.py_func

    def replaced_by(self, address: int) -> np.ufunc:
        """A ufunc that NumPy drives in the same way, but whose only loop is at `address`."""
        ufunc = self.ufunc
        builder = getattr(self.owner, "gufunc_builder", None)
        core = (ufunc.signature, builder.writable_args if builder else ()) if ufunc.signature else ()
        numbers = [[dtype.num for dtype in self.dtypes]]
        return _internal.fromfunc(
            "copy",
            "",
            [address],
            numbers,
            ufunc.nin,
            ufunc.nout,
            [None],
            [ufunc],
            _internal.PyUFunc_None,
            *core,
        )

    def marked_address(self) -> int:
        if self.source is None:  # target="parallel" gives a bare ufunc, without its Python function
            return self.address
        kernel = self.owner._dispatcher
        wanted = [numba.from_dtype(dtype) for dtype in self.dtypes[: self.ufunc.nin]]
        signatures = [
            result.signature
            for result in kernel.overloads.values()
            if [getattr(kind, "dtype", kind) for kind in result.signature.args[: len(wanted)]] == wanted
        ]
        with lines.marking(twins=True):
            if isinstance(self.owner, GUFunc):
                builder = self.owner.gufunc_builder
                make = numba.guvectorize(signatures[:1], builder.signature, **builder.targetoptions)
            else:
                make = numba.vectorize(signatures[:1], **kernel.targetoptions)
            return loop_addresses(make(self.source).ufunc)[0]


def find_loop(fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Loop | None:
    """The loop that this call selects. None unless `fn` is a ufunc that Numba built."""
    if isinstance(fn, np.ufunc):
        if not any(address and not libraries.owner(address) for address in loop_addresses(fn)):
            return None
    elif not isinstance(fn, (DUFunc, GUFunc)):
        return None
    elif not fn._frozen:
        # A lazy ufunc compiles when it is called, and gives no other way to ask.
        fn(*map(_scratch, args), **{name: _scratch(value) for name, value in kwargs.items()})
    ufunc = fn if isinstance(fn, np.ufunc) else fn.ufunc
    if len(args) < ufunc.nin:
        raise TypeError(f"It takes {ufunc.nin} inputs, not {len(args)}")
    weak = (int, float, complex) if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else ()
    inputs = [type(value) if type(value) in weak else np.asarray(value).dtype for value in args[: ufunc.nin]]
    options = {name: kwargs[name] for name in ("signature", "casting") if name in kwargs}
    if kwargs.get("dtype") is not None:
        options["signature"] = (None,) * ufunc.nin + (np.dtype(kwargs["dtype"]),) * ufunc.nout
    out = kwargs.get("out", args[ufunc.nin :])
    outputs = [getattr(value, "dtype", None) for value in (out if isinstance(out, tuple) else (out,))]
    outputs += [None] * (ufunc.nout - len(outputs))
    chosen = ufunc.resolve_dtypes((*inputs, *outputs), **options)
    given = [
        *(value.dtype if np.ndim(value) else None for value in map(np.asarray, args[: ufunc.nin])),
        *outputs,
    ]
    casts = any(dtype is not None and dtype != used for dtype, used in zip(given, chosen, strict=True))
    for index in range(ufunc.ntypes):
        loop = Loop(fn, ufunc, index, casts)
        if [dtype.str[1:3] for dtype in loop.dtypes] == [dtype.str[1:3] for dtype in chosen]:
            return loop
    raise CannotMeasure(
        f"{ufunc.__name__} has no compiled loop for {chosen}. Pass arrays of a declared type."
    )


def _scratch(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_scratch, value))
    return value.copy() if isinstance(value, np.ndarray) else value
