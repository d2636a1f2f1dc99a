"""Numba's compiler, less the work whose result is never run. It is most of a first search's wait."""

import gc
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NopythonRewrites


class KernelCompiler(Compiler):
    """Collects no garbage meanwhile: compiling makes millions of objects, and frees few."""

    def compile_extra(self, func: Any) -> Any:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if was_collecting:
                gc.enable()


class InlinedCompiler(Compiler):
    """Makes no machine code, since each kernel optimises and compiles its own copy of the function."""

    def define_pipelines(self) -> list[Any]:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0] is not NopythonRewrites]
        pipeline.finalize()
        return [pipeline]


class _LinkedOnly(JITCodeLibrary):
    """Keeps a function's LLVM code for others to link, and never loads it."""

    codegen: Any = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0
