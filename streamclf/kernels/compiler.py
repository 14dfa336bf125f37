"""A numba dispatcher that optimizes and emits a kernel once, together with all that it calls.

numba treats every function as one that Python may call: it wraps it, optimizes it twice and emits
its machine code, and then does so again in each caller. Here a callee stops at LLVM IR. This builds
on classes of numba's that are not public, so its version is pinned.
"""

# mypy: allow-untyped-calls

from collections.abc import Callable
from functools import partial
from inspect import iscode
from itertools import chain
from operator import attrgetter
from typing import Any, NoReturn

import llvmlite.binding as llvm
from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.typed_passes import NopythonRewrites
from numba.core.typing.typeof import typeof
from numba.core.untyped_passes import InlineClosureLikes, WithLifting

from streamclf.kernels.entry import add_entry_point, expected_of
from streamclf.kernels.patches import patched


class Kernel(CPUDispatcher):
    """A compiled function. Other kernels that name it get its `_Callee` instead."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        options |= {"nopython": True, "no_cfunc_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=_EntryCompiler)
        options = options | {"no_cpython_wrapper": True}
        self._callee = _Callee(function, targetoptions=options, pipeline_class=_Compiler)
        self.typingctx._remove_global(self)
        self._enter: Callable[..., Any] = self._compile_and_call
        """The latest entry point. It passes arguments of other types on to the one before it."""

    # Not a method, whose frame would cost as much as a short kernel.
    __call__: Any = property(attrgetter("_enter"))

    def _compile_and_call(self, *arguments: Any) -> Any:
        expected = tuple(chain.from_iterable(map(expected_of, arguments)))
        entry_point = self.compile(tuple(map(typeof, arguments)))
        result = entry_point(self._refuse, expected, *arguments)
        self._enter = partial(entry_point, self._enter, expected)
        return result

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise TypeError(f"The kernel {self.py_func.__name__} cannot take these arguments.")

    @property
    def is_cached(self) -> bool:
        """Whether the disk cache, which must be enabled, has it for some types."""
        return bool(self._cache._cache_file._load_index())  # type: ignore[attr-defined]

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_


class _Callee(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """A constant argument gets no version of its own. Inlining gives the same code."""
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class _Compiler(Compiler):
    def define_pipelines(self) -> Any:
        """Without the slow passes for `with`, for fusing array expressions, and for closures."""
        [pipeline], needless = super().define_pipelines(), {WithLifting, NopythonRewrites}
        if not any(map(iscode, self.state.func_id.code.co_consts)):
            needless.add(InlineClosureLikes)
        pipeline.passes = [each for each in pipeline.passes if each[0] not in needless]
        return [pipeline]


class _EntryCompiler(_Compiler):
    def compile_extra(self, func: Callable[..., Any]) -> Any:
        """Whatever is compiled meanwhile is a callee, as numba holds its lock throughout."""
        context = self.state.targetctx  # A copy, for this function alone.
        context.create_cpython_wrapper = partial(add_entry_point, context)
        self.state.library = _EntryLibrary(context.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        with patched((type(context.codegen()), "_library_class", _CalleeLibrary)):
            return super().compile_extra(func)


class _Library(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout
        self._simplify(ll_module)

    def _simplify(self, module: Any) -> None:
        """The few quick passes after which needless reference counts can be found and removed."""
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
    """Holds IR for callers to link in. It is never loaded, so it has no environment to set."""

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, name: str, environment: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
