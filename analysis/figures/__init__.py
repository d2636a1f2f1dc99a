"""The figures of `evowalk plot`, as functions that return Matplotlib figures."""
