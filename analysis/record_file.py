"""Writes what `evowalk.record` returns as netCDF, or as a table with a row for each condition and time."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.files import FileKind, check_output, replacing

_KINDS = {
    ".nc": FileKind("a netCDF file from `evowalk record`", rb"CDF.*\x0aconditions\x00.*\x07trained\x00"),
    ".csv": FileKind("a table from `evowalk record`", rb"condition_number,([^\n]*,)?fitness\b"),
}
# netCDF 3, which SciPy writes, has no larger variables and no wider whole numbers.
_MAX_BYTES, _MAX_WHOLE = 2**31 - 4, 2**31 - 1


def check_record_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that `save_record` could not write, or where it would replace what it must not."""
    if path.suffix.lower() not in _KINDS:
        raise InputError(str(path), "the suffix chooses the format; end the name in .nc or .csv")
    check_output(path, _KINDS[path.suffix.lower()], inputs)


def save_record(data: Any, path: Path) -> None:
    """Write a dataset in the format that the suffix names."""
    with replacing(path, _KINDS[path.suffix.lower()]) as scratch:
        if path.suffix.lower() == ".csv":
            _table(data).to_csv(scratch, index=False, lineterminator="\n")
            return
        if max(each.nbytes for each in data.values()) > _MAX_BYTES:
            raise InputError(
                str(path), "a variable in this format holds 2 GB; thin the time, or split the grid"
            )
        wholes = {name: each for name, each in data.coords.items() if each.dtype.kind == "i"}
        texts = {name: each.astype(str) for name, each in wholes.items() if abs(each).max() > _MAX_WHOLE}
        data.assign_coords(texts).to_netcdf(scratch, engine="scipy")


def _table(data: Any) -> Any:
    """An array becomes a column for each of its items, and the times after an episode's end are left out."""
    scores = data.get("trial_fitness", data["fitness"])
    dims = [*scores.dims, *(["time"] if "time" in data.dims else [])]
    columns, timed = {}, []
    for name, variable in data.items():
        own = [dim for dim in variable.dims if dim not in dims]
        for place in np.ndindex(*(data.sizes[dim] for dim in own)):
            where = dict(zip(own, place, strict=True))
            labels = [data[dim].item(at) if dim in data.coords else at + 1 for dim, at in where.items()]
            heading = re.sub(r"\W+", "_", "_".join(map(str, [name, *labels]))).rstrip("_")
            columns[heading] = variable.isel(where, drop=True)
            timed += [heading] * ("time" in variable.dims)
    flat = type(data)(columns)
    table = flat.to_dataframe(dims).reset_index() if dims else flat.expand_dims("row").to_dataframe()
    table = table[[*(name for name in table if name not in columns), *columns]]
    table.insert(0, "condition_number", np.arange(len(table)) // data.sizes.get("time", 1) + 1)
    return table.dropna(how="all", subset=timed) if timed else table
