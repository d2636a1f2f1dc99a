"""A model joined to a controller, ready to run: compiled, or as plain Python."""

import logging
import math
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.errors import EvowalkError, InputError, TaskError
from ...core.tracing.graph import UntraceableError, kind_of
from ...core.tracing.guards import snapshot
from ...core.tracing.stage import Recorder, Stage, StageError
from ..rendering import Frame
from ..replay import as_frame
from . import error_messages
from .controller import Controller
from .declaration import Declaration
from .episodes import Episode
from .gait import gait_of
from .measuring import Measuring
from .rng import Rng, streams
from .state import Place, State, lay_out
from .strides import MEASURES, Strides, gaits

_MAX_KEPT_PROGRAMS = 256
_SCALARS = ("_total", "_done", "_is_refused", "_is_resting", "_age", "_limit", "_fitness")

_programs: dict[Any, "Program"] = {}
_lock = threading.RLock()


def program_of(model: Any, controller: Any = None, lane_fields: tuple[str, ...] = ()) -> "Program":
    """Return a `Program`. An earlier one serves if nothing that its traces read has changed."""
    declared = Declaration(model)
    constants = vars(model) | {name: type(getattr(model, name)) for name in lane_fields}
    key = type(model), snapshot(constants), declared.summary, controller, lane_fields
    with _lock:
        program = _programs.pop(key, None)
        if program is None or not program.is_current():
            program = Program(model, declared, controller, lane_fields)
        _programs[key] = program
        if len(_programs) > _MAX_KEPT_PROGRAMS:
            del _programs[next(iter(_programs))]
    return program


class Program:
    """Lays out a model's state, and runs the stages of its episodes on tables of states.

    Args:
        model: The model, with its constants.
        controller: Its network. Without one, actions come from its method `control`, or from outside.
        lane_fields: The constants that each episode has for itself, in the rows `_constants`.

    Attributes:
        places: Where each name lies in the state, which has `rows` numbers.
        wiring: The controller's. `_neurons` then names all its outputs, but not within a trace.
        inputs: The length of an observation.

    Raises:
        TaskError: The model is wrongly declared, or cannot be compiled.
    """

    def __init__(
        self, model: Any, declared: Declaration, controller: Any, lane_fields: tuple[str, ...]
    ) -> None:
        self.model, self.declared, self.lane_fields = model, declared, lane_fields
        # An environment does not step it, but its body may use its rows.
        self._controller = controller or (declared.network and Controller(declared.network))
        self._stages: dict[str, Any] = {}
        self._measuring = Measuring(self)
        self._lay_out(None)
        self._lay_out(self._count_inputs())

    def __reduce__(self) -> Any:
        return program_of, (self.model, self._controller, self.lane_fields)

    @cached_property
    def draws(self) -> bool:
        """Whether its episodes draw from `s.rng`. Code that cannot be traced may do so."""
        try:
            stages = map(self.stage if self.model.compiled else self._traced, ("begin", "step", "finish"))
            return any(stage.written & {"rng", "_noise_rng"} for stage in list(stages))
        except StageError:
            return True

    @property
    def middle_parameters(self) -> FloatArray:
        """The parameters of a genome of zeros."""
        return np.append(self.declared.middle_genes, self.wiring.defaults if self.wiring else ())

    def is_current(self) -> bool:
        """Return whether tracing it again would give the same."""
        return all(isinstance(each, Stage) and each.guards.hold() for each in list(self._stages.values()))

    def may_read(self, names: Collection[str]) -> bool:
        """Return whether its episodes, their scores or their measures may depend on some constants."""
        stages = [self.stage(name) for name in ("begin", "step", "finish")]
        if self.declared.names_read & set(names) or not all(isinstance(each, Stage) for each in stages):
            return True
        try:
            stages.append(self.traced(self._measuring.every_measure, self.places, self.rows))
        except StageError:
            return True
        return any(stage.guards.may_have_read(self.model, name) for stage in stages for name in names)

    def stage(self, name: str) -> Any:
        """Return the `Stage`, or its like in plain Python, of one of `Episode`'s methods."""
        if name not in self._stages:
            with _lock, self.explaining():
                self._stages[name] = self._new_stage(name)
        return self._stages[name]

    def run(self, stage: str, table: FloatArray, recorder: Recorder | None = None) -> None:
        """Take each row of a table of states through a stage. See `Stage.run`."""
        try:
            self.stage(stage).run(table, recorder)
        except Exception:
            with self.explaining():
                raise

    def starts(self, seeds: IntArray, episodes: int, constants: Any = ()) -> FloatArray:
        """Return the first rows of the episodes of each seed, which has a row of `constants` for itself."""
        starts = np.zeros((len(seeds), episodes, self.places["_constants"].stop))
        if self.lane_fields:
            State(self.places, starts)._constants = constants[:, None]
        if self.draws:
            State(self.places, starts).rng = streams(seeds[:, None], np.arange(episodes))
        return starts.reshape(-1, starts.shape[-1])

    def ends(
        self, parameters: FloatArray, starts: FloatArray, limit: int, measuring: bool = False
    ) -> FloatArray:
        """Play an episode from each start, and return their last states as rows. This releases the GIL.

        Args:
            parameters: `(genomes, P)`: the model's own genes and then the controller's, in their own units.
            starts: The first rows of each episode's state. Each genome in turn gets an equal share of them.
            limit: The steps after which an episode is cut off.
            measuring: They are for `measures`.
        """
        self._finish(table := self.played(parameters, starts, limit), measuring)
        return table

    def played(self, parameters: FloatArray, starts: FloatArray, limit: int) -> FloatArray:
        """Do the same, without scoring them."""
        self.run("step", table := self._begun(parameters, starts, limit))
        return table

    def record(self, parameters: FloatArray, seed: int) -> FloatArray:
        """Play one episode. Return its first state and that after each step, without the network's genes."""
        starts = self.starts(np.array([seed]), 1)
        last = self._begun(parameters[None], starts, self.model.steps)
        self.run("recorded_step", last)
        self._finish(last, True)
        trace = np.zeros((1, int(State(self.places, last[0])._age) + 1, self._recorded))
        self.record_into(trace, parameters[None], starts, range(self._recorded))
        trace[0, -1] = last[0, : self._recorded]
        return trace[0]

    def record_into(
        self,
        target: FloatArray,
        parameters: FloatArray,
        starts: FloatArray,
        rows: Sequence[int],
        lagging: Sequence[int] = (),
        every: int = 1,
    ) -> None:
        """Play episodes as `ends` does, and record them as a `Recorder` says."""
        recorder = Recorder(target, every, self.places["_age"].start, rows, lagging)
        self.run("recorded_step", self._begun(parameters, starts, self.model.steps), recorder)

    def fitness(self, ends: FloatArray) -> dict[str, FloatArray]:
        """Return the score of each episode, under its name."""
        return {"fitness": ends[:, self.places["_fitness"].start]}

    def measures(self, ends: FloatArray) -> dict[str, FloatArray]:
        """Return the length of each episode, and what a model's `measure` makes of its last state."""
        s = State(self.places, ends)
        gait = dict(zip(MEASURES, s._gait.T, strict=True)) if self._episode.strides else {}
        with self.explaining():
            return {"episode_steps": s._age} | gait | self._measuring.measures(ends)

    def scores(self, ends: FloatArray) -> dict[str, FloatArray]:
        """Return both the fitness and the measures."""
        return self.measures(ends) | self.fitness(ends)

    def traced(self, function: Callable[[Any], Any], places: dict[str, Place], rows: int) -> Stage:
        """Trace a function of a state, in which each lane has its own `lane_fields`."""
        own = enumerate(self.lane_fields, self.places["_constants"].start)
        constants = {
            id(self.model): {field: (row, kind_of(getattr(self.model, field))) for row, field in own}
        }
        return Stage(function, places, rows, {"rng": Rng}, constants)

    def draw(self, rows: FloatArray) -> Frame:
        """Return the model's picture of a state."""
        with self.explaining():
            return as_frame(self.model.draw(State(self.places, rows.copy())))

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn what the model raises into one line, unless it is being debugged."""
        try:
            with np.errstate(all="ignore"):
                yield
        except StageError as error:
            raise error_messages.from_stage(type(self.model), error) from None
        except Exception as error:
            if isinstance(error, EvowalkError) or not self.model.compiled:
                raise
            raise error_messages.raised(type(self.model), error) from None

    def _begun(self, parameters: FloatArray, starts: FloatArray, limit: int) -> FloatArray:
        table = np.zeros((len(starts), self.rows))
        table[:, : starts.shape[1]], table[:, self.places["_limit"].start] = starts, limit
        by_genome = table.reshape(len(parameters), -1, self.rows)
        by_genome[:, :, self.places["_parameters"].start :] = parameters[:, None]
        self.run("begin", table)
        return table

    def _finish(self, table: FloatArray, measuring: bool) -> None:
        s, is_steady = State(self.places, table), self._episode.strides and self.model.score == "steady"
        if is_steady or (measuring and self._episode.strides):
            s._gait, scores = gaits(self, table)
        if is_steady:
            s._fitness = scores
        else:
            self.run("finish", table)

    def _new_stage(self, name: str) -> Any:
        if self.model.compiled:
            try:
                return self._traced(name)
            except StageError as failure:
                if self.lane_fields or not failure.lacks_source or isinstance(failure.error, TaskError):
                    raise self._diagnosed(failure, name) from None
                notice = "%s runs as slow, plain Python (%s). To compile it, save it in a file."
                logging.getLogger("evowalk").warning(
                    notice, type(self.model).__name__, error_messages.reason(failure.error)
                )
        return _PlainStage(getattr(self._episode, name), self.places)

    def _traced(self, name: str) -> Stage:
        return self.traced(getattr(self._episode, name), self.places, self.rows)

    def _diagnosed(self, failure: StageError, name: str) -> Exception:
        """Tell a mistake, which plain Python makes too, from a limit of tracing."""
        if failure.is_from_tracing and not isinstance(failure.error, UntraceableError):
            try:
                getattr(self._episode, name)(State(self.places, np.zeros(self.rows)))
            except Exception as error:
                if type(error) is type(failure.error):
                    return error
        return failure

    def _lay_out(self, inputs: int | None) -> None:
        declared, self.inputs = self.declared, inputs or 0
        self.wiring: Any = self._controller and self._controller.wiring(inputs, declared.bounds)
        strides = gait_of(self.model) and Strides(self.model, declared.state, self.wiring)
        self._episode = Episode(self.model, self._controller, self.wiring, declared.bounds, strides)
        state, parameters = (self.wiring.state, self.wiring.parameters) if self.wiring else ({}, {})
        for name in {*state, *parameters} & {*declared.state, *declared.genome}:
            raise InputError("network", f"it has '{name}', so give that part of the state another name")
        shapes = {
            **declared.state,
            "rng": (2,),
            "_constants": (len(self.lane_fields),),
            **dict.fromkeys(_SCALARS, ()),
            **(strides.shapes if strides else {}),
        }
        shapes |= {"_observation": (self.inputs,), "_action": declared.low.shape, "_neurons": (0,), **state}
        shapes |= {
            "_parameters": (0,),
            **{name: genes.shape for name, genes in declared.genome.items()},
            **parameters,
        }
        places = self.places = lay_out(shapes)
        self.rows = sum(map(math.prod, shapes.values()))
        # A body may change the parameters that it can name.
        self._recorded = max(
            place.stop for name, place in places.items() if name[0] != "_" or name == "_parameters"
        )
        places["_parameters"] = Place(first := places["_parameters"].start, (self.rows - first,))
        places["_neurons"] = Place(
            places["_neurons"].start, (self.wiring.network.size if self.wiring else 0,)
        )

    def _count_inputs(self) -> int:
        if isinstance(stage := self.stage("count_inputs"), Stage):
            return stage.result
        s = State(self.places, np.zeros(self.rows))
        s._parameters[: len(self.middle_parameters)] = self.middle_parameters
        with self.explaining():
            self.model.reset(s)
            return self._episode.count_inputs(s)


class _PlainStage:
    """Does what a `Stage` does by calling its function, one state after another."""

    cost, lanes, written = 0, 1, frozenset({"rng"})

    def __init__(self, function: Callable[[Any], Any], places: dict[str, Place]) -> None:
        self._function, self._places = function, places

    @np.errstate(all="ignore")
    def run(self, table: FloatArray, recorder: Recorder | None = None) -> None:
        for place, rows in enumerate(table):
            s, step, is_done = State(self._places, rows), 0, False
            _record(recorder, place, rows, step)
            while is_done is not None and not is_done:
                is_done, step = self._function(s), step + 1
                _record(recorder, place, rows, step)


def _record(recorder: Recorder | None, place: int, rows: FloatArray, step: int) -> None:
    if recorder is None:
        return
    timely, lagging = np.split(recorder.target[place], [len(recorder.rows)], axis=1)
    for target, chosen, time in ((timely, recorder.rows, step), (lagging, recorder.lagging, step - 1)):
        if time % recorder.every == 0 and 0 <= time // recorder.every < len(target):
            target[time // recorder.every] = rows[list(chosen)]
