"""A model joined to a controller, ready to run: compiled, or as plain Python."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any, NamedTuple

import numba
import numpy as np
from gymnasium.spaces import Discrete
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from ...core.arrays import FloatArray
from ...core.compilation.simd import LANES
from ...core.errors import CancelledError, EvowalkError, TaskError
from ...core.global_generators import global_generators
from ..rendering import Frame
from ..replay import as_frame
from . import episodes, error_messages
from .compiled_model import CompiledModel
from .controllers import Wiring
from .declaration import Declaration
from .state import Place, State, flat, lay_out
from .translation import Translation, frozen, plain

# The groups that step together fit the first-level cache. More than a few hide no more latency.
_TILE_FLOATS, _MOST_GROUPS = 4000, 8
_COMPILER_ERRORS = (NumbaError, UnsupportedBytecodeError)
_NO_CONTROLLER = Wiring({}, {"_neurons": (0,)}, {}, {})
# These only ever run as plain Python.
_NEVER_COMPILED = {"describe", "draw", "figure", "hint", "measure", "replay"}


class _Code(NamedTuple):
    key: str
    methods: dict[str, Any]
    names: set[str]
    codes: list[CodeType]


_translated: dict[str, _Code] = {}


class Program:
    """Lays out a model's state, and runs the kernels on it.

    Args:
        model: The model, with its constants.
        controller: Its network. Without one, actions come from its method `control`, or from outside.

    Attributes:
        places: Where each name lies in the state.
        wiring: What the controller adds.
        inputs: The length of an observation.
        draws: Whether the model's code uses `s.rng`.

    Raises:
        TaskError: The model is wrongly declared, or fails in its first step.
    """

    def __init__(self, model: Any, controller: Any = None) -> None:
        self.model, self._controller, self.declared = model, controller, Declaration(model)
        self._name, self._code = type(model).__name__, _code_of(self.declared.methods)
        self.draws, self.inputs = "rng" in self._code.names, self._try_first_step()
        low, high = self.declared.low, self.declared.high
        is_discrete = isinstance(self.declared.actions, Discrete)
        outputs = int(high[0] - low[0]) + 1 if is_discrete else len(low)
        self.wiring = controller.wiring(self.inputs, outputs, is_discrete) if controller else _NO_CONTROLLER
        own = {"_act": episodes.own_control} if hasattr(model, "control") else {}
        idle = dict.fromkeys(["_prepare", "_think", "_act", "_show"], episodes.nothing)
        self._methods = idle | own | self.wiring.methods
        self._bounds = {"_low": tuple(low.tolist()), "_high": tuple(high.tolist())}

        kept = {
            "_total": (),
            "_age": (),
            "_fitness": (),
            "_observation": (self.inputs,),
            "_action": low.shape,
        }
        genes = {name: genes.shape for name, genes in self.declared.genome.items()}
        places = self.places = lay_out(
            {**self.declared.state, "rng": (2,), **kept, **self.wiring.shown, "_first": (0,), **genes}
            | {"_network_genes": (0,), **self.wiring.parameters, "_done": (), "_episode": ()}
            | {**self.wiring.memory, "_last": (0,)}
        )
        first, network_genes, self.rows = (
            places.pop(name).start for name in ("_first", "_network_genes", "_last")
        )
        places["_all"], places["_saved"] = Place(0, (self.rows,)), Place(0, (network_genes,))
        places["_parameters"] = Place(first, (places["_done"].start - first,))
        places["_has_sensors"] = Place(0, (int(getattr(controller, "sensors", True)),))
        places["_step_action"] = Place(places["_action"].start, () if is_discrete else low.shape)
        self._compiled = self._compile() if model.compiled else None

    def __reduce__(self) -> Any:
        return Program, (self.model, self._controller)

    def ends(self, parameters: FloatArray, starts: FloatArray, limit: int) -> FloatArray:
        """Play an episode from each start, and return their last states as rows. This releases the GIL.

        Args:
            parameters: `(genomes, P)`: the model's own genes and then the controller's, in their own units.
            starts: The first rows of each episode's state. Each genome in turn gets an equal share of them.
            limit: The steps after which an episode is cut off.
        """
        ends = np.empty((len(starts), self.places["_saved"].stop))
        if parameters.shape[1:] != self.places["_parameters"].shape or len(starts) % max(1, len(parameters)):
            raise ValueError(f"parameters {parameters.shape} and starts {starts.shape} do not fit the model")

        def each_episode() -> Iterator[tuple[Any, ...]]:
            for k in range(len(starts)):
                genome = parameters[k * len(parameters) // len(starts)]
                yield genome[None], starts[k][None], ends[k][None], np.zeros(self.rows), float(limit)

        if self._compiled is None:
            for arguments in each_episode():
                self.run(episodes.record, *arguments)
            return ends
        groups = max(1, -(-len(starts) // LANES))
        waves = -(-groups // min(_MOST_GROUPS, max(1, _TILE_FLOATS // (self.rows * LANES))))
        memory = np.zeros((-(-groups // waves) * self.rows + 1) * LANES)
        try:
            episodes.play(self._compiled, parameters, starts, ends, memory, float(limit))
        except CancelledError:
            raise
        except Exception as error:
            if not isinstance(error, _COMPILER_ERRORS):
                for arguments in each_episode():  # To find the episode, and so the line.
                    self.run(episodes.record, *arguments)
            raise self._explained(error) from None
        return ends

    def record(self, parameters: FloatArray, start: FloatArray, limit: int) -> FloatArray:
        """Play one episode, and return the rows of its first state and of that after each step."""
        trace = np.empty((limit + 1, self.places["_saved"].stop))
        length = self.run(
            episodes.record, parameters[None], start[None], trace, np.zeros(self.rows), float(limit)
        )
        return trace[: length + 1]

    def fitness(self, ends: FloatArray) -> dict[str, FloatArray]:
        """Return the score of each episode, under its name."""
        return {"fitness": ends[:, self.places["_fitness"].start]}

    def measures(self, ends: FloatArray) -> dict[str, FloatArray]:
        """Return the length of each episode, and what the model's `measure` makes of its last state."""
        with self.blaming():
            each = [dict(self.model.measure(State(self.places, rows))) for rows in ends]
            names = dict.fromkeys(name for found in each for name in found)
            own = {name: np.array([float(found.get(name, np.nan)) for found in each]) for name in names}
        return {"episode_steps": State(self.places, ends)._age} | own

    def draw(self, rows: FloatArray) -> Frame:
        """Return the model's picture of a state."""
        with self.blaming():
            return as_frame(self.model.draw(State(self.places, rows.copy())))

    def run(self, kernel: Any, *arguments: Any) -> Any:
        """Call one of the kernels for scalars. If it raises, it runs again uncompiled, to find the line."""
        if self._compiled is None:
            with np.errstate(all="ignore"):
                return plain(kernel)(self._plain, *arguments)
        try:
            return kernel(self._compiled, *arguments)
        except CancelledError:
            raise
        except Exception as error:
            if not isinstance(error, _COMPILER_ERRORS):
                with self.blaming():
                    plain(kernel)(self._plain, *arguments)
            raise self._explained(error) from None

    def lane_by_lane(self) -> dict[str, str]:
        """Return, for each method that cannot run in vectors, the first line that keeps it from that."""
        stages = {"observe": episodes.observe, "control": episodes.act, "step": episodes.step}
        model = (self._compiled or self._compile())._numba_type_
        found = {name: episodes.vector_fault(stage, model) for name, stage in stages.items()}
        lines = {
            name: error_messages.compiler_fault(error, self._code.codes)
            for name, error in found.items()
            if error
        }
        return {name: where or reason for name, (where, reason) in lines.items()}

    @contextmanager
    def blaming(self) -> Iterator[None]:
        """Turn what the model's plain Python raises into one line, unless it is being debugged."""
        try:
            with np.errstate(all="ignore"):
                yield
        except Exception as error:
            if isinstance(error, EvowalkError) or not self.model.compiled:
                raise
            codes = [each.__code__ for each in self.declared.methods.values()]
            raise error_messages.raised(self._name, error, codes + self._code.codes) from None

    def _explained(self, error: Exception) -> TaskError:
        explain = (
            error_messages.uncompilable if isinstance(error, _COMPILER_ERRORS) else error_messages.raised
        )
        return explain(self._name, error, self._code.codes)

    @cached_property
    def _plain(self) -> SimpleNamespace:
        """What the kernels take as their model when they run as plain Python."""
        names = ("reset", "observe", "control", "step", "fitness", "dt")
        own = {name: getattr(self.model, name, None) for name in names}
        model = SimpleNamespace(places=self.places, **self._bounds, **own)
        vars(model).update({name: partial(plain(method), model) for name, method in self._methods.items()})
        return model

    def _compile(self) -> CompiledModel:
        code, constants = self._code, self._bounds | {"dt": self.model.dt}
        with self.blaming():
            for name in sorted(code.names & self.declared.constants - code.methods.keys()):
                value = frozen(getattr(self.model, name))
                with suppress(ValueError, NumbaError):  # If it is used, the compiler names the line.
                    numba.typeof(value)
                    constants[name] = value
        key = repr((code.key, {name: method.__name__ for name, method in self._methods.items()}))
        return CompiledModel(key, code.methods | self._methods, constants, self.places)

    def _try_first_step(self) -> int:
        """Run each method once as plain Python, whose errors are clearest. Return an observation's length."""
        model, declared = self.model, self.declared
        places = lay_out(
            {**declared.state, "rng": (2,), **{name: g.shape for name, g in declared.genome.items()}}
        )
        s = State(places, np.concatenate([np.zeros(places["rng"].stop), declared.middle_genes]))
        middle, before = (declared.low + declared.high) / 2, _global_draws(self._code.names)
        with self.blaming():
            model.reset(s)
            seen = self._numbers("observe", model.observe(s), "a tuple of numbers", None)
            if hasattr(model, "control"):
                wanted = f"an action of length {len(middle)}"
                self._numbers("control", model.control(s, tuple(seen)), wanted, (len(middle),))
            result = model.step(
                s, int(middle[0]) if isinstance(declared.actions, Discrete) else tuple(middle)
            )
            wanted = "the reward, or the reward and whether the episode has ended"
            self._numbers("step", result, wanted, (2,) if isinstance(result, tuple) else (1,))
            self._numbers("fitness", model.fitness(s, np.float64(0)), "a number", (1,))
        if before != _global_draws(self._code.names):
            raise TaskError(f"the model {self._name} must draw from `s.rng`, which follows the seed")
        return len(seen)

    def _numbers(self, method: str, result: Any, wanted: str, shape: tuple[int] | None) -> FloatArray:
        with suppress(ValueError, TypeError):
            if shape in (None, (numbers := flat(result)).shape):
                return numbers
        code = getattr(self.model, method).__code__
        where = error_messages.line(code.co_filename, code.co_firstlineno)
        raise TaskError(
            f"in the model {self._name}, `{method}` ({where}) must return {wanted}, not {result!r}"
        )


def _global_draws(names: set[str]) -> Any:
    return global_generators() if "random" in names else None


def _code_of(written: dict[str, FunctionType]) -> _Code:
    """Return a model's compiled methods. They are made anew whenever they, or what they use, have changed."""
    functions = {name: each for name, each in written.items() if name not in _NEVER_COMPILED}
    translation = Translation()
    methods = {name: translation.compiled(each) for name, each in functions.items()}
    key = translation.finish(methods)
    # The same code on other lines shares its machine code, but not its messages.
    place = repr(
        (key, [(each.__code__.co_filename, each.__code__.co_firstlineno) for each in functions.values()])
    )
    return _translated.setdefault(place, _Code(key, methods, translation.names, translation.codes))
