"""Finds the syntax tree of a function, and makes sure that it is the one that the function was made from."""

import __future__

import ast
import dis
import linecache
import sys
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

Definition = ast.FunctionDef | ast.Lambda

TOTAL = "(total)"
# A function with any of these is run by Python itself.
_NOT_INTERPRETED = (
    *(ast.AsyncFor, ast.AsyncFunctionDef, ast.AsyncWith, ast.Await, ast.ClassDef, ast.Delete, ast.Global),
    *(ast.TryStar, ast.Yield, ast.YieldFrom),
)
# These differ with the surroundings of a function, and not with what it does.
_INCIDENTAL = {"EXTENDED_ARG", "NOP", "PUSH_NULL", "COPY_FREE_VARS"}


def definition_of(function: FunctionType) -> Definition | None:
    """Return a function's definition, unless its source is missing, has been edited or is not interpreted."""
    code = function.__code__
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    if not text and sys.argv[:1] == ["-c"]:
        text = sys.orig_argv[-len(sys.argv)]
    return _definition(code, code.co_filename, text)


@lru_cache(maxsize=1024)
def _definition(code: CodeType, file: str, text: str) -> Definition | None:
    for node in _definitions(text).get(code.co_firstlineno, ()):
        if _is_same_code(_compiled(node, code), code):
            return None if any(isinstance(each, _NOT_INTERPRETED) for each in ast.walk(node)) else node
    return None


@lru_cache(maxsize=64)
def _definitions(text: str) -> dict[int, list[Definition]]:
    """Return a file's functions by their first line."""
    found: dict[int, list[Definition]] = {}
    try:
        nodes = ast.walk(ast.parse(text))
    except (SyntaxError, ValueError):
        return found
    for node in nodes:
        if isinstance(node, Definition):
            found.setdefault([*getattr(node, "decorator_list", ()), node][0].lineno, []).append(node)
    return found


def _compiled(node: Definition, like: CodeType) -> CodeType | None:
    """Compile a definition by itself, with the same free variables as some code."""
    outer: Any = ast.parse(f"def outer({', '.join(like.co_freevars)}): pass")
    outer.body[0].body = [ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.Lambda) else node]
    flags = like.co_flags & __future__.annotations.compiler_flag
    try:
        wrapper = _inner_codes(compile(outer, like.co_filename, "exec", flags, dont_inherit=True))[0]
    except SyntaxError:
        return None
    return _inner_codes(wrapper)[-1]


def names_in(code: CodeType) -> Iterator[str]:
    """Yield each global and attribute that some code names."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def _inner_codes(code: CodeType) -> list[CodeType]:
    return [each for each in code.co_consts if isinstance(each, CodeType)]


def _is_same_code(ours: CodeType | None, theirs: CodeType) -> bool:
    return ours is not None and (
        ours.replace(co_flags=theirs.co_flags) == theirs or _steps(ours) == _steps(theirs)
    )


def _steps(code: CodeType) -> list[Any]:
    steps: list[Any] = [code.co_name, code.co_varnames]
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            steps.append(_steps(step.argval))
        elif step.opname not in _INCIDENTAL:
            argument = None if step.opcode in dis.hasjrel else repr(step.argval)
            steps.append((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), argument))
    return steps


@lru_cache(maxsize=1024)
def summing_loop(node: ast.GeneratorExp | ast.ListComp) -> ast.stmt:
    """Return a statement that adds a comprehension's items to the variable `TOTAL`."""
    statement: ast.stmt = ast.Assign(
        [ast.Name(TOTAL)], ast.BinOp(ast.Name(TOTAL), ast.Add(), node.elt), lineno=node.lineno
    )
    for generator in reversed(node.generators):
        for test in reversed(generator.ifs):
            statement = ast.If(test, [statement], [], lineno=node.lineno)
        statement = ast.For(generator.target, generator.iter, [statement], [], lineno=node.lineno)
    return statement


@lru_cache(maxsize=1024)
def binder_of(node: Definition) -> CodeType:
    """Return the code of a function with the same parameters, which gives them by name."""
    parameters = node.args

    def bare(parameter: Any) -> Any:
        return parameter and ast.arg(parameter.arg)

    arguments = ast.arguments(
        posonlyargs=list(map(bare, parameters.posonlyargs)),
        args=list(map(bare, parameters.args)),
        vararg=bare(parameters.vararg),
        kwonlyargs=list(map(bare, parameters.kwonlyargs)),
        kw_defaults=[None] * len(parameters.kwonlyargs),
        kwarg=bare(parameters.kwarg),
        defaults=[],
    )
    body = ast.Lambda(arguments, ast.parse("dict(locals())", mode="eval").body)
    return _inner_codes(compile(ast.fix_missing_locations(ast.Expression(body)), "", "eval"))[0]
