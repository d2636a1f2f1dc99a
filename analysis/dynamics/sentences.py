"""Says in plain sentences what was found."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from .attractors import Irregular
from .cycles import Cycle
from .equations import Equilibrium, resting_inputs
from .findings import Findings
from .orbits import STILL

# A lesion or a disturbance matters if it costs this share of the score.
_LOSS = 0.1
_MOST_NAMED, _MOST_SWITCHES = 8, 16


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "2 stable foci"."""
    plural = noun.replace("focus", "foci").replace("equilibrium", "equilibria")
    return f"{count:,} {noun if count == 1 else plural if plural != noun else noun + 's'}"


def census(points: Iterable[Equilibrium]) -> str:
    """Return how many equilibria there are of each kind."""
    kinds = Counter(each.kind + " equilibrium" * each.kind.startswith("non") for each in points)
    order = sorted(kinds, key=lambda kind: (not kind.startswith("stable"), kind))
    return listed(counted(kinds[kind], kind) for kind in order)


def listed(items: Iterable[str]) -> str:
    """Return "a, b and c", or the first few of many."""
    words = list(items)
    if len(words) > _MOST_NAMED:
        words[_MOST_NAMED - 1 :] = [f"{len(words) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def of_dynamics(found: Findings) -> list[str]:
    """Describe the continuous equations."""
    points, rest = found.equilibria, resting_inputs(found.network)
    held = [f"{name} at {value:g}" for name, value in found.inputs.items() if value != rest[name]]
    held += ["its other sensors at 0" if held else "its sensors at 0"] * any(
        not found.inputs[name] for name in found.network.sensors
    )
    how_many = ("exactly " if points.is_complete else "at least ") + counted(len(points), "equilibrium")
    proof = "It is proved that there is no other."
    if not points.is_complete:
        is_degenerate = any(each.kind == "non-hyperbolic" for each in points)
        why = (
            "near a non-hyperbolic one, rounding hides how many there are"
            if is_degenerate
            else "a proof was too long"
        )
        proof = f"This list is only sampled: {why}."
    setting = f", with {listed(held)}," if held else ""
    kinds = census(points) or "none was found"
    sentences = [f"As continuous equations{setting} the circuit has {how_many}: {kinds}. {proof}"]
    cycles = listed(f"{_a(each.stability)} one of period {each.period:.4g}" for each in found.cycles)
    sentences.append(f"A search for limit cycles found {cycles or 'none'}.")
    end, exponent = found.attractor, f"its largest Lyapunov exponent is {found.lyapunov:.3g}"
    if isinstance(end, Irregular):
        fate = {
            "chaos": "is chaotic",
            "quasiperiodic": "seems quasiperiodic",
            "unsettled": "could not be followed until it settles",
        }
        sentences.append(f"From its own start it {fate[end.kind]}: {exponent} ± {end.error:.1g}.")
    else:
        fate_text = (
            f"reaches the cycle of period {end.period:.4g}" if isinstance(end, Cycle) else "comes to rest"
        )
        sentences.append(f"From its own start it {fate_text}, where {exponent}.")
    for other in found.attractors:
        if isinstance(other, Irregular) and other.kind == "chaos" != getattr(end, "kind", ""):
            sentences.append(f"From another start it is chaotic, with an exponent of {other.lyapunov:.3g}.")
    return [each.replace(" -", " −") for each in sentences]


def of_body(found: Findings) -> list[str]:
    """Describe the Euler steps in the body."""
    body, orbit = found.body, found.orbit
    motion = ""
    if orbit and orbit.period:
        switches = orbit.switches
        order = f": neuron {', '.join(map(str, switches))}" if 0 < len(switches) <= _MOST_SWITCHES else ""
        motion = f" The circuit settles into a cycle of period {orbit.period:.4g}{order}."
    elif orbit:
        motion = (
            " The circuit comes to rest."
            if orbit.size < STILL
            else " The circuit keeps moving, and no exact cycle was seen."
        )
    score = f"its {body.score_name} is {round(found.score, 12):.4g}"
    sentences = [f"In its body, in Euler steps of {body.dt:g}, {score}.{motion}"]
    if orbit and orbit.period and not found.cycles:
        cause = "the loop through the body" if found.network.sensors else "what the equations leave out"
        is_plain = body.is_open and not found.network.sensors
        sentences.append(
            "No such cycle was found in the continuous equations, so it may be an effect of the steps."
            if is_plain
            else f"With no cycle found in the circuit alone, the rhythm seems to come from {cause}."
        )
    if changed := sum(each.stable and not each.is_stable_in_steps(body.dt) for each in found.equilibria):
        sentences.append(f"These steps make {counted(changed, 'stable equilibrium')} unstable.")
    return sentences + _of_lesions(found)


def _of_lesions(found: Findings) -> list[str]:
    if not (round(found.score, 12) and np.isfinite(found.score)):
        return []
    least = found.score - _LOSS * abs(found.score)
    whole = [each.name for each in found.lesions if not (each.target or each.score >= least)]
    cuts = [each.score >= least for each in found.lesions if each.target]
    needs = (
        f"Lesioning {listed(whole).replace(' and ', ' or ')} costs" if whole else "No neuron's lesion costs"
    )
    sentences = [f"{needs} over a tenth of that {found.body.score_name}."]
    if cuts:
        spare = cuts.count(True)
        share = (
            "none"
            if not spare
            else "any one"
            if spare == len(cuts)
            else f"each of {spare}"
            if spare > 1
            else "one"
        )
        sentences.append(f"Of its {counted(len(cuts), 'connection')}, {share} can be cut at less cost.")
    if curve := found.robustness.get("dt"):
        sentences.append(f"In steps of {curve.values[0]:.3g} it would be {curve.scores[0]:.4g}.")
    return sentences


def _a(word: str) -> str:
    return f"an {word}" if word[0] == "u" else f"a {word}"
