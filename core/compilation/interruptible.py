"""Compiles users' `while` loops so that they can be stopped.

Every million rounds a loop calls an empty Python function, and so Ctrl-C or a cancel can arrive.
"""

from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions
from numba.core.untyped_passes import IRProcessing
from numba.extending import intrinsic

_ROUNDS = 2**20


def _run_python() -> None:
    """Entering any Python function handles the signals and exceptions that wait."""


@intrinsic
def _count_round(typing: Any, rounds: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = builder.add(arguments[0], arguments[0].type(1))
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.urem(count, count.type(_ROUNDS)))):
            python = context.get_python_api(builder)
            lock = python.gil_ensure()
            function = python.unserialize(python.serialize_object(_run_python))
            result = python.call_function_objargs(function, [])
            python.decref(function)
            python.decref(result)
            python.gil_release(lock)
            with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
                context.call_conv.return_exc(builder)
        return count

    return types.int64(types.int64), generate


@register_pass(mutates_CFG=False, analysis_only=False)
class _CountRounds(FunctionPass):
    _name = "evowalk_count_rounds"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks
        heads = [blocks[loop.header] for loop in compute_cfg_from_blocks(blocks).loops().values()]
        # A `for` loop ends by itself.
        if not (heads := [head for head in heads if not any(head.find_exprs("iternext"))]):
            return False
        first = blocks[min(blocks)]
        rounds, count = (
            first.scope.redefine(name, first.loc) for name in ("evowalk_rounds", "evowalk_count")
        )
        first.prepend(ir.Assign(ir.Const(0, first.loc), rounds, first.loc))
        first.prepend(ir.Assign(ir.Global("_count_round", _count_round, first.loc), count, first.loc))
        for head in heads:
            head.prepend(ir.Assign(ir.Expr.call(count, [rounds], (), head.loc), rounds, head.loc))
        state.func_ir._definitions = build_definitions(blocks)
        return True


class _Compiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_CountRounds, IRProcessing)
        passes.finalize()
        return [passes]


# Options for `numba.njit`.
INTERRUPTIBLE: dict[str, Any] = {"pipeline_class": _Compiler}
