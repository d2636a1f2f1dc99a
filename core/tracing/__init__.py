"""Compiles ordinary Python to vector code, by running it once on symbolic numbers. `stage` is the way in.

`interpreter`, `expressions` and `calls` run the user's functions. Whatever does not depend on the state is
simply computed. The rest becomes a `graph` of arithmetic, in which both sides of an `if` are merged (`paths`)
and long loops stay loops (`loops`, `large_arrays`). `schedule` and `codegen` turn the graph into LLVM's text,
and `driver` compiles that and runs it on a table of states.
"""
