"""Compilation after a cache miss: the notice on screen, and the work on a second core."""

import atexit
import gc
import os
import subprocess
import sys
from functools import cache
from typing import Any

import numba
from numba.core import event
from numba.core.compiler import Compiler

from clinbayes._core.parallel import get_thread_count
from clinbayes._core.progress import print_notice

# The README and the first chapter fit `ebm` and then `tjm`, which take equally long to compile.
_BACKGROUND_MODULE = "clinbayes.tjm.precompile"
_config: Any = numba.config
_background_processes: list[subprocess.Popen[bytes]] = []


@cache
def _announce_compilation(model: str) -> None:
    print_notice(f"Compiling clinbayes.{model}. This takes up to a minute, on the first run only.")


def _start_background_compilation() -> None:
    """Compile the machine's sampler into the disk cache. numba's lock rules out a second thread."""
    if _background_processes or get_thread_count() == 1:
        return
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", _BACKGROUND_MODULE],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,  # after a failure, this process compiles and reports the error
    )
    _background_processes.append(process)
    atexit.register(process.wait)
    atexit.register(process.kill)


def wait_for_background_compilation() -> None:
    """Return once no other process is compiling for this one."""
    for process in _background_processes:
        process.wait()


class KernelCompiler(Compiler):
    """numba's default pipeline, which runs under its global lock and only after a cache miss."""

    def compile_extra(self, function: Any) -> Any:
        package, _, module = function.__module__.partition(".")
        model = module.partition(".")[0]
        if package == "clinbayes" and model != "_core":
            _announce_compilation(model)
            if function.is_cached and model == "ebm":
                _start_background_compilation()
        was_enabled = gc.isenabled()
        gc.disable()  # collections would traverse the compiler's many objects, for 5% of its time
        try:
            return super().compile_extra(function)
        finally:
            if was_enabled:
                gc.enable()


class _OptimizationSwitch(event.Listener):
    """Turns LLVM's optimizer off while one function is lowered. Its callees compile before that."""

    def __init__(self, function: Any) -> None:
        self.pass_name, self.level = f"native_lowering [{function.__qualname__}]", _config.OPT

    def on_start(self, notification: Any) -> None:
        if notification.data["name"] == self.pass_name:
            _config.OPT = type(self.level)(0)

    def on_end(self, notification: Any) -> None:
        if notification.data["name"] == self.pass_name:
            _config.OPT = self.level


class DriverCompiler(KernelCompiler):
    """`KernelCompiler`, without optimizing the function or the callees linked into it."""

    def compile_extra(self, function: Any) -> Any:
        with event.install_listener("numba:run_pass", _OptimizationSwitch(function)):
            return super().compile_extra(function)
