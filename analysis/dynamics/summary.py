"""Writes the few sentences that sum up a circuit's analysis."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from .attractors import Aperiodic
from .cycles import Cycle
from .equations import Equilibrium, resting_inputs
from .findings import Findings
from .orbits import REST_AMPLITUDE, Orbit, Switch
from .sensitivity import Lesion

# A lesion or a disturbance matters if it costs this share of the score.
_LOSS = 0.1
_MAX_NAMED, _MAX_SWITCHES = 8, 16


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "2 stable foci"."""
    plural = noun.replace("focus", "foci").replace("equilibrium", "equilibria")
    return f"{count:,} {noun if count == 1 else plural if plural != noun else noun + 's'}"


def equilibrium_counts(points: Iterable[Equilibrium]) -> str:
    """Return how many equilibria there are of each kind."""
    kinds = Counter(each.kind + " equilibrium" * each.kind.startswith("non") for each in points)
    order = sorted(kinds, key=lambda kind: (not kind.startswith("stable"), kind))
    return listed(counted(kinds[kind], kind) for kind in order)


def listed(items: Iterable[str], conjunction: str = "and") -> str:
    """Return "a, b and c", or the first few of many."""
    words = list(items)
    if len(words) > _MAX_NAMED:
        words[_MAX_NAMED - 1 :] = [f"{len(words) - _MAX_NAMED + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def paragraphs(found: Findings) -> list[list[str]]:
    """Return the sentences on the body, those on the continuous equations, and any notes of the task's."""
    return [each for each in (describe_body(found), describe_dynamics(found), notes(found)) if each]


def notes(found: Findings) -> list[str]:
    """Say what the analysis covers and what it leaves out."""
    whole, said = found.body.network, []
    is_left_out = found.is_chosen & ~whole.is_ctrnn
    others = listed(dict.fromkeys(whole.units[i].layer for i in np.flatnonzero(is_left_out)))
    if others:
        fate = "what they feed it is held still, so any loop through them is open"
        said.append(
            f"Only a CTRNN of sigmoid or tanh neurons has its equations studied, which leaves out {others}: "
            f"{fate if found.network.neurons else 'there are no equilibria, cycles or bifurcations here'}."
        )
    if set(found.network.sensors) & set(whole.names):
        said.append("A neuron that is an input is held at the output that it has at a state of 0.")
    if found.network.least_outputs.any():
        said.append("A tanh neuron's output is given as (1 + output) / 2, so that it too is on above ½.")
    genes = whole.parameters.genes[(whole.parameters.genes >= 0) & (whole.parameters.rows >= 0)]
    if len(np.unique(genes)) < len(genes):
        said.append("Parameters that share a gene vary together. A lesion or a cut is of one part alone.")
    if found.body.trials > 1:
        said.append("Scores are over all the trials. The network, its orbit and the measures are of trial 1.")
    if left_out := found.budget.left_out:
        limit = f"max_seconds = {found.budget.seconds:g}"
        said.append(f"This is incomplete: {limit} left no time for {listed(left_out)}. Give a greater one.")
    return said + found.body.notes()


def switch_names(found: Findings, switches: Iterable[Switch]) -> list[str]:
    """Return "2 on" or "inter 2 on" for each."""
    names = found.network.names
    return [f"{names[each.neuron - 1]} {'on' if each.on else 'off'}".replace("_", " ") for each in switches]


def describe_dynamics(found: Findings) -> list[str]:
    """Describe the continuous equations."""
    if not found.has("dynamics"):
        return []
    points, rest = found.equilibria, resting_inputs(found.network)
    held = [f"{name} at {value:g}" for name, value in found.inputs.items() if value != rest[name]]
    still = (
        "sensors at 0" if set(found.network.sensors) <= set(found.body.network.sensors) else "inputs at rest"
    )
    held += [f"its {'other ' * bool(held)}{still}"] * any(
        found.inputs[name] == rest[name] for name in found.network.sensors
    )
    layers = listed(dict.fromkeys(each.layer for each in found.network.units))
    subject = "the circuit" if found.network is found.body.network else f"the part in {layers}"
    how_many = ("exactly " if points.is_complete else "at least ") + counted(len(points), "equilibrium")
    proof = "It is proved that there is no other."
    if not points.is_complete:
        is_degenerate = any(each.kind == "non-hyperbolic" for each in points)
        why = (
            "near a non-hyperbolic one, rounding hides how many there are"
            if is_degenerate
            else "a proof would take more effort"
        )
        proof = f"This list is only sampled: {why}."
    setting = f", with {listed(held)}," if held else ""
    kinds = equilibrium_counts(points) or "none was found"
    sentences = [f"As continuous equations{setting} {subject} has {how_many}: {kinds}. {proof}"]
    cycles = listed(
        f"{_with_article(each.stability)} one of period {each.period:.4g}" for each in found.cycles
    )
    sentences.append(f"A search for limit cycles found {cycles or 'none'}.")
    end, exponent = found.attractor, f"its largest Lyapunov exponent is {found.lyapunov:.3g}"
    if isinstance(end, Aperiodic):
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
        if isinstance(other, Aperiodic) and other.kind == "chaos" != getattr(end, "kind", ""):
            sentences.append(f"From another start it is chaotic, with an exponent of {other.lyapunov:.3g}.")
    return list(map(_with_minus_signs, sentences))


def describe_body(found: Findings) -> list[str]:
    """Describe the Euler steps in the body."""
    body, orbit = found.body, found.orbit
    name = body.score_name + f" over {body.trials:,} trials" * (body.trials > 1)
    score = f"In its body, in steps of {body.dt:g}, its {name} is {round(found.score, 12):.4g}"
    if _has_score(found) and found.has("robustness") and (curve := found.robustness.get("dt")):
        score += f"; in steps of {curve.values[0]:.3g} it would be {curve.scores[0]:.4g}"
    sentences = [body.verdict(), f"{score}."]
    if orbit and orbit.period:
        switches = orbit.switches
        first = ": neuron " if found.network.names[0].isdigit() else ": "
        order = first + ", ".join(switch_names(found, switches)) if 0 < len(switches) <= _MAX_SWITCHES else ""
        sentences += [
            f"The circuit settles into a cycle of period {orbit.period:.4g}{order}.",
            _rhythm_source(found, orbit),
        ]
    elif orbit and orbit.size < REST_AMPLITUDE:
        sentences.append("The circuit comes to rest.")
    elif orbit:
        sentences.append("The circuit is still moving at the end, in no exact cycle.")
    points = found.equilibria if found.has("dynamics") else []
    if changed := sum(each.stable and not each.is_stable_in_steps(body.dt) for each in points):
        sentences.append(
            f"Euler steps of {body.dt:g} make {counted(changed, 'stable equilibrium')} unstable."
        )
    return [_with_minus_signs(each) for each in [*sentences, _describe_lesions(found)] if each]


def _rhythm_source(found: Findings, orbit: Orbit) -> str:
    """Say where the rhythm in the body comes from."""
    if not found.has("dynamics"):
        return ""
    if any(cycle.stable for cycle in found.cycles):
        if orbit.inputs or not found.body.is_open:
            return "It can also oscillate alone, with its inputs held still."
        return "It oscillates with no input, as a central pattern generator does."
    if set(found.network.sensors) & set(found.body.network.names):
        cause = "the rest of the network"
    elif found.network.sensors:
        cause = "the loop through its body and its sensors, as a reflex's does"
    elif orbit.inputs or not found.body.is_open:
        cause = "what the continuous equations leave out"
    else:
        cause = "the Euler steps themselves"
    return f"No stable cycle was found in the circuit alone, so its rhythm seems to come from {cause}."


def _has_score(found: Findings) -> bool:
    return bool(round(found.score, 12) and np.isfinite(found.score))


def _describe_lesions(found: Findings) -> str:
    if not (_has_score(found) and found.has("lesions") and found.lesions):
        return ""
    least, name = found.score - _LOSS * abs(found.score), found.body.score_name
    kinds, sensors = dict[str, list[Lesion]](), found.body.network.sensors
    for each in found.lesions:
        noun = "connection" if each.target else "sensor" if each.source in sensors else "neuron"
        kinds.setdefault(noun, []).append(each)
    vital = [words for noun, lesions in kinds.items() if (words := _essential_parts(lesions, noun, least))]
    if not vital:
        return f"No single lesion costs it a tenth of its {name}."
    return f"It loses over a tenth of its {name} without {', or without '.join(vital)}."


def _essential_parts(lesions: list[Lesion], noun: str, least: float) -> str:
    """Name the parts of one kind whose lesion leaves less than the least score, if there are any."""
    names = [each.name for each in lesions if not each.score >= least]
    if len(names) == len(lesions) > 1:
        return f"any one {noun}"
    if len(names) > 3:
        return f"any one of {len(names)} of its {counted(len(lesions), noun)}"
    words = listed(names, "or")
    return "the " * words.endswith("sensor") + "the connection " * ("→" in words) + words


def _with_minus_signs(text: str) -> str:
    return text.replace(" -", " −")


def _with_article(word: str) -> str:
    return f"an {word}" if word[0] == "u" else f"a {word}"
