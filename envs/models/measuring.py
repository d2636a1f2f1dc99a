"""Takes a model's own measures of many last states: compiled if `measure` can be traced, or one by one."""

from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ...core.tracing.stage import Stage, StageError
from .model import Model
from .state import Place, State


class Measuring:
    """Runs the method `measure` of a program's model."""

    def __init__(self, program: Any) -> None:
        self._program = program
        self._is_traceable = program.model.compiled
        self._traced: tuple[tuple[str, ...], Stage] | None = None

    def measures(self, ends: FloatArray) -> dict[str, FloatArray]:
        """Return each measure of each row. One that a row does not have is NaN."""
        if type(self._program.model).measure is Model.measure:
            return {}
        if self._is_traceable and not (self._traced and self._traced[1].guards.hold()):
            self._trace(tuple(self._plain(ends[0])))
        if self._traced:
            names, stage = self._traced
            # A replay's rows lack the parameters that the body cannot name.
            table = np.pad(ends, [(0, 0), (0, self._program.rows + len(names) - ends.shape[1])])
            try:
                stage.run(table)
                return dict(zip(names, table[:, self._program.rows :].T, strict=True))
            except StageError:
                pass  # Python will say what is wrong, or give measures that the first row lacks.
        each = [self._plain(rows) for rows in ends]
        names = tuple(dict.fromkeys(name for found in each for name in found))
        return {name: np.array([float(found.get(name, np.nan)) for found in each]) for name in names}

    def every_measure(self, s: Any) -> None:
        """Take the measures and drop them, for a trace that tells what they read."""
        self._program.model.measure(s)

    def _plain(self, rows: FloatArray) -> dict[str, Any]:
        program, s = self._program, State(self._program.places, rows.copy())
        own = zip(program.lane_fields, s._constants, strict=True)
        changes = {name: type(getattr(program.model, name))(value) for name, value in own}
        if not changes:
            return dict(program.model.measure(s))
        return dict(program.model.replace(**changes).measure(s))

    def _trace(self, names: tuple[str, ...]) -> None:
        program, model = self._program, self._program.model

        def measure(s: Any) -> None:
            found = model.measure(s)
            if len(found) != len(names):
                raise KeyError("these are other measures")
            for place in range(len(names)):
                s._measures[place] = float(found[names[place]])

        places = program.places | {"_measures": Place(program.rows, (len(names),))}
        try:
            self._traced = names, program.traced(measure, places, program.rows + len(names))
        except StageError:
            self._traced, self._is_traceable = None, False
