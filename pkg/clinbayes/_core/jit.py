"""The decorators that compile kernels, and the disk cache of the compiled code."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import numba
from numba.extending import typeof_impl

from clinbayes._core.compilation import KernelCompiler

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_MODELS = {"ebm", "signals", "tjm"}


@cache
def _hash_sources(subpackage: str) -> str:
    """A digest of every file that a subpackage's kernels may use: all but the other models'."""
    digest, other_models = hashlib.sha256(), _MODELS - {subpackage}
    for path in sorted(_PACKAGE_DIRECTORY.rglob("*.py")):
        if path.relative_to(_PACKAGE_DIRECTORY).parts[0] not in other_models:
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


@cache
def _delete_stale_kernels(directory: str, digest: str) -> None:
    for path in Path(directory).glob("*.nb[ic]"):
        if digest not in path.name:
            with suppress(OSError):  # another process may have deleted it
                path.unlink()


class Kernel:
    """A function that is compiled on its first call, separately for Python and for other kernels.

    The wrapper that converts Python arguments is slow to compile, and most kernels never need it.
    """

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.function, self.options = function, options
        update_wrapper(self, function)
        package, _, module = function.__module__.partition(".")
        self.digest = _hash_sources(module.partition(".")[0]) if package == "clinbayes" else None

    def _create_dispatcher(self, has_wrapper: bool) -> Any:
        function = FunctionType(
            self.function.__code__,
            self.function.__globals__,
            argdefs=self.function.__defaults__,
            closure=self.function.__closure__,
        )
        # numba checks only a kernel's own file, so a changed callee would leave it stale. It names
        # the cache files after `__qualname__`, and the digest there ties them to all the sources.
        function.__qualname__ += f"_{self.digest}_{'entry' if has_wrapper else 'inner'}"
        dispatcher = numba.njit(  # type: ignore[call-overload]
            nogil=True,
            error_model="numpy",
            no_cpython_wrapper=not has_wrapper,
            no_cfunc_wrapper=True,  # no kernel is passed as a value
            pipeline_class=KernelCompiler,
            **self.options,
        )(function)
        if self.digest:
            with suppress(RuntimeError):  # no cache directory is writable
                dispatcher.enable_caching()
                _delete_stale_kernels(dispatcher.stats.cache_path, self.digest)
        return dispatcher

    @cached_property
    def entry_dispatcher(self) -> Any:
        return self._create_dispatcher(has_wrapper=True)

    @cached_property
    def inner_dispatcher(self) -> Any:
        return self._create_dispatcher(has_wrapper=False)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.entry_dispatcher(*arguments, **keywords)

    def __reduce__(self) -> str:
        return self.function.__qualname__


@typeof_impl.register(Kernel)
def _get_kernel_type(kernel: Kernel, context: Any) -> Any:
    return numba.typeof(kernel.inner_dispatcher)


def _create_kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    return cast(Function, Kernel(function, **options))


def jit[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with strict IEEE arithmetic, so that every processor gives the same bits."""
    return _create_kernel(function, fastmath=False)  # explicit, or a caller's flag is inherited


def jit_fastmath[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile so that sums may be reordered, which lets them vectorize. NaN still works.

    Processors then differ in the last bit. In float64 that is too small to change a draw;
    in float32 it is not, so float32 code that feeds a draw uses `jit`.
    """
    return _create_kernel(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def jit_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile into the body of each caller, so that a loop around the call can vectorize."""
    return _create_kernel(function, forceinline=True, fastmath={"contract"})


def jit_inline_strict[Function: Callable[..., Any]](function: Function) -> Function:
    """`jit_inline` with the arithmetic of `jit`, for values that enter a chain's state."""
    return _create_kernel(function, forceinline=True, fastmath=False)
