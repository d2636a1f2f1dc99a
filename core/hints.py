"""What a task may tell algorithms beyond its bounds."""

from typing import NamedTuple

from .arrays import BoolArray, FloatArray


class Hints(NamedTuple):
    """Each is optional. A `Problem` gives one as a plain attribute of the same name.

    Attributes:
        has_gradient: `gradient` works.
        has_curvature: `curvature` works. Descents then take Gauss-Newton steps, which are costly.
        can_descend: `descend` works, and is quicker than a call of `gradient` for each step.
        has_hint: `hint` draws better genomes to start from than uniform ones.
        connections: Marks the genes that are connections, for which 0 means absent.
        genes_are_weights: The genes are a network's weights in their own units. Searches that learn then
            start from small ones, and size their steps in those units and not by the bounds.
        is_policy: The genes are a policy for a noisy environment, best searched from near 0.
        idle_policy: The genome to start from instead of 0, if it is a policy: one that does nothing.
        weight_units: How far each of a policy's genes moves in a step that changes a weight by 1.
        biases: Marks a policy's genes that are biases.
        has_discrete_actions: A policy takes the action with the greatest output.
        counts_steps: `evaluate` gives each evaluation's "environment_steps", which a search adds up.
        breakthrough_fitness: The least fitness above the plateau, which is what trivial solutions score.
        may_have_plateau: There may be such a plateau, but its level is unknown.
        good_fitness: For a fitness that runs from 0 to 1, the one at which the task counts as solved.
        solved_fitness: The fitness at which a search with no stop rule ends, once it is sure of it.
        evaluation_budget: The evaluations that a search gets when its spec sets no limit.
        stop_notice: What a search with no stop rule tells its user, such as why it has no `solved_fitness`.
        measures_winner: A single search calls `measure` for its winner. A study always does.
        combined_measures: The names from `measure` that several trials combine as they do fitness.
    """

    has_gradient: bool = False
    has_curvature: bool = False
    can_descend: bool = False
    has_hint: bool = False
    connections: BoolArray | None = None
    genes_are_weights: bool = False
    is_policy: bool = False
    breakthrough_fitness: float | None = None
    may_have_plateau: bool = False
    good_fitness: float | None = None
    solved_fitness: float | None = None
    evaluation_budget: int = 100_000
    stop_notice: str | None = None
    measures_winner: bool = True
    combined_measures: tuple[str, ...] = ()
    counts_steps: bool = False
    has_discrete_actions: bool = False
    idle_policy: FloatArray | None = None
    weight_units: FloatArray | None = None
    biases: BoolArray | None = None

    @property
    def is_black_box(self) -> bool:
        """Whether nothing is known of where good genomes lie, or of what a fitness means."""
        return not self.has_hint and self.good_fitness is None

    def levels(self) -> dict[str, float | None]:
        """Return the hints that are values of fitness."""
        return {
            name: getattr(self, name) for name in ("breakthrough_fitness", "good_fitness", "solved_fitness")
        }
