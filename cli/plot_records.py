"""The kinds of `evowalk plot` that draw a record: a netCDF file, or a winner in its own trials."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from matplotlib.figure import Figure

from ..core.errors import InputError
from ..core.lazy import deferred
from .sources import is_table

_figures = deferred("evowalk.analysis.figures.records")
_information_figures = deferred("evowalk.analysis.figures.information")
_information = deferred("evowalk.analysis.information")
_record = deferred("evowalk.analysis.record:record")
_load_dataset = deferred("xarray:load_dataset")

Neurons: TypeAlias = list[str] | None


def draw_record(kind: str, sources: dict[str, Any], options: dict[str, Any]) -> Figure:
    """Return the figure of that kind. An error names the option, not the function's argument."""
    (name, source), *others = sources.items()
    if others or is_table(source):
        raise InputError("files", "give one result, circuit, or .nc file from `evowalk record`")
    is_record = isinstance(source, Path) and source.suffix.lower() == ".nc"
    data = _read(source) if is_record else _record(source, traces=kind != "map")
    try:
        return OF_RECORDS[kind](data, **options)
    except InputError as error:
        field = name if error.field in ("data", "found") else f"--{error.field}"
        raise InputError(field, error.reason) from None


def _read(path: Path) -> Any:
    try:
        return _load_dataset(path, engine="scipy")
    except OSError as error:
        raise InputError(str(path), f"cannot read it: {error.strerror}") from None
    except (TypeError, ValueError, IndexError):
        raise InputError(str(path), "this is no whole record; write one with `evowalk record`") from None


def _paths(
    data: Any,
    variable: str | None = None,
    against: str = "time",
    color: str | None = None,
    panels: str | None = None,
    neuron: Neurons = None,
) -> Figure:
    variable = variable or ("neuron_output" if neuron else None)
    return _figures.paths_figure(_only(data, neuron), variable, against=against, color=color, panels=panels)


def _map(
    data: Any, measure: str = "fitness", axes: tuple[str, str] | None = None, panels: str | None = None
) -> Figure:
    return _figures.map_figure(data, measure, axes=axes, panels=panels)


def _mutual_information(
    data: Any, about: str | None = None, variable: str = "neuron_output", neuron: Neurons = None
) -> Figure:
    found = _information.mutual_information(_only(data, neuron), about, variable)
    return _information_figures.information_figure(found)


def _transfer(data: Any, variable: str = "neuron_output", neuron: Neurons = None, lag: int = 1) -> Figure:
    found = _information.transfer_entropy(_only(data, neuron), variable, lag=lag)
    return _information_figures.transfer_figure(found)


def _only(data: Any, neurons: Neurons) -> Any:
    names = data["neuron"].values.tolist() if "neuron" in data.coords else []
    for name in set(neurons or ()) - set(names):
        raise InputError("neuron", f"there is no {name!r}; this record has {', '.join(names) or 'none'}")
    return data.sel(neuron=list(dict.fromkeys(neurons))) if neurons else data


OF_RECORDS: dict[str, Callable[..., Figure]] = {
    "paths": _paths,
    "map": _map,
    "information": _mutual_information,
    "transfer": _transfer,
}
