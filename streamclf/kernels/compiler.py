"""A numba dispatcher that optimizes and emits a kernel once, together with all that it calls.

numba wraps, optimizes and emits every function as if Python might call it, and then does so again
in each caller. Here a callee stops at LLVM IR, which halves the time to compile. No other module
imports numba's private parts, and `jit.py` imports this module only under the tested numba.
"""

# mypy: allow-untyped-calls

import logging
from collections.abc import Callable
from functools import cache
from inspect import iscode
from typing import Any

import llvmlite.binding as llvm
from numba.core import event, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes, WithLifting

log = logging.getLogger(__name__)


class Kernel(CPUDispatcher):
    """A compiled function. Python calls this dispatcher, and other kernels call its `_Callee`."""

    def __init__(self, function: Callable[..., Any], cache: bool, **options: Any) -> None:
        options |= {"nopython": True, "no_cfunc_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=_EntryCompiler)
        options = options | {"no_cpython_wrapper": True}
        self._callee = _Callee(function, targetoptions=options, pipeline_class=_Compiler)
        self.typingctx._remove_global(self)
        if cache:
            self.enable_caching()

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_


class _CompilationNotice(event.Listener):
    """Tells the user why a first run is slow."""

    def on_start(self, started: Any) -> None:
        if isinstance(dispatcher := started.data["dispatcher"], Kernel):
            _log_once(is_cached=dispatcher.stats.cache_path is not None)

    def on_end(self, ended: Any) -> None:
        pass


@cache
def _log_once(is_cached: bool) -> None:
    if is_cached:
        log.info("Compiling kernels. They are cached, so later runs start at once.")
    else:
        log.warning(
            "Compiling kernels, with nowhere to cache them. Set NUMBA_CACHE_DIR to a "
            "writable directory, and later runs will start at once."
        )


event.register("numba:compile", _CompilationNotice())


class _Callee(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """A constant argument gets no version of its own. Inlining gives the same code."""
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class _Compiler(Compiler):
    def define_pipelines(self) -> Any:
        """Leave out the slow passes for `with`, for fusing array expressions, and for closures."""
        [pipeline], needless = super().define_pipelines(), {WithLifting, NopythonRewrites}
        if not any(map(iscode, self.state.func_id.code.co_consts)):
            needless.add(InlineClosureLikes)
        pipeline.passes = [each for each in pipeline.passes if each[0] not in needless]
        return [pipeline]


class _EntryCompiler(_Compiler):
    def compile_extra(self, func: Callable[..., Any]) -> Any:
        """Whatever is compiled meanwhile is a callee, as numba holds its lock throughout."""
        codegen = self.state.targetctx.codegen()
        self.state.library = _EntryLibrary(codegen, func.__qualname__)
        self.state.library.enable_object_caching()
        usual, codegen._library_class = codegen._library_class, _CalleeLibrary
        try:
            return super().compile_extra(func)
        finally:
            codegen._library_class = usual


class _Library(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout
        self._simplify(ll_module)

    def _simplify(self, module: Any) -> None:
        """Run the few quick passes that find and remove needless reference counts."""
        passes = llvm.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(module, self._codegen._pass_builder())


class _EntryLibrary(_Library):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:  # A callee.
                function.linkage = llvm.Linkage.internal
        self._simplify(self._final_module)
        builder = llvm.create_pass_builder(self._codegen._tm, _tuning())
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


def _tuning() -> Any:
    """Loops are vectorized but not unrolled. Most wait for memory, and less code is quicker."""
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    tuning.loop_unrolling = tuning.loop_interleaving = False
    return tuning


class _CalleeLibrary(_Library):
    """Holds IR for callers to link in. The IR is never loaded, so no environment is set."""

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, name: str, environment: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
