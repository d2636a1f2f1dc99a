"""Lays out a network for `parts/circuit.html`, fast enough for every generation of a playback.

Points are complex numbers. Neurons are numbered from 1, as in `lesions`.
"""

from typing import Any

import numpy as np

from ..envs.network_table import NetworkTable

_MAX_LINKS, _MAX_IN_ROW, _MAX_ROWS, _MAX_ON_RING = 240, 24, 16, 12
_RING, _WIDTH = 68, 300


def circuit_view(network: NetworkTable, task: Any) -> dict[str, Any]:
    """Return the nodes and the strongest links, marked with the task's lesions, clamps and cuts.

    Args:
        network: Without those, so that what is cut can be seen and restored.
    """
    is_layered = len({(each.layer, each.copy) for each in network.units}) > 1
    is_ring = not is_layered and len(network.weights) <= _MAX_ON_RING
    places, radius, captions = _ring(len(network.weights)) if is_ring else _grid(_rows(network))
    has_copies = bool(network.units[-1].copy)
    captions = [] if has_copies else captions
    lesions, cuts, clamps = (tool(task, name) for name in ("lesions", "cut_connections", "clamps"))
    names = [*(each.label for each in network.units), *(each.replace("_", " ") for each in network.sensors)]
    nodes = []
    for node, at in places.items():
        is_neuron, role = node < network.neurons, "".join(network.roles[node : node + 1])
        held = f", clamped at {dict(clamps)[node + 1]:g}" if node + 1 in dict(clamps) else ""
        nodes.append(
            {
                "number": node + 1 if is_neuron else None,
                "text": node + 1 if is_neuron else names[node].replace("observation ", "s" * (not captions)),
                "about": names[node] + f" ({role})" * bool(role) + held,
                "at": (round(at.real, 1), round(at.imag, 1)),
                "is_off": node + 1 in lesions,
            }
        )
    strengths = np.abs(network.weights) / (np.abs(network.weights).max() or 1)
    pairs = [pair for pair in np.argwhere(strengths).tolist() if places.keys() >= set(pair)]
    links = [
        _arrow(places[source], places[target], radius, strengths[source, target], is_ring=is_ring)
        | {
            "ends": (source + 1, target + 1) if source < network.neurons else None,
            "weight": float(network.weights[source, target]),
            "about": f"{names[source]} to {names[target]}",
            "is_off": (source + 1, target + 1) in cuts,
            "is_silent": source + 1 in lesions or target + 1 in lesions,
        }
        for source, target in sorted(pairs, key=lambda pair: strengths[*pair])[-_MAX_LINKS:]
    ]
    points, margin = np.array([*places.values()]), 2.7 * radius
    left, top = points.real.min() - margin, points.imag.min() - margin - 6 * bool(captions)
    return {
        "nodes": nodes,
        "links": links,
        "captions": captions,
        "has_copies": has_copies,
        "is_ring": is_ring,
        "radius": radius,
        "box": [left, top, points.real.max() + margin - left, points.imag.max() + margin - top],
        "roles": network.roles,
        "is_part": len(nodes) < len(network.weights) or len(links) < np.count_nonzero(strengths),
    }


def has_lesions(task: Any) -> bool:
    """Return whether a task has a network, and the fields that lesion and cut it."""
    fields = getattr(task, "network_tools", type(task).model_fields)
    return hasattr(task, "embodied") and {"lesions", "cut_connections"} <= set(fields)


def tool(task: Any, name: str) -> Any:
    """Return a field of `NetworkTools`, or `()`. A model may have taken its name for a constant."""
    return getattr(task, name, ()) if name in getattr(task, "network_tools", [name]) else ()


def _ring(count: int) -> tuple[dict[int, complex], float, list[Any]]:
    places = -1j * _RING * np.exp(2j * np.pi * np.arange(count) / count)
    return dict(enumerate(places.tolist())), min(16, 110 / count), []


def _rows(network: NetworkTable) -> dict[str, list[int]]:
    """Return the nodes of each layer or, if the network has copies, those of each copy."""
    copies, rows = network.units[-1].copy, dict[str, list[int]]()
    for place in range(sensors := len(network.sensors)):
        name = f"copy {place * copies // sensors + 1}" if copies else "observation"
        rows.setdefault(name, []).append(network.neurons + place)
    for node, unit in enumerate(network.units):
        rows.setdefault(f"copy {unit.copy}" if copies else unit.layer or "neurons", []).append(node)
    return {name: nodes[:_MAX_IN_ROW] for name, nodes in list(rows.items())[:_MAX_ROWS]}


def _grid(rows: dict[str, list[int]]) -> tuple[dict[int, complex], float, list[Any]]:
    widest = max(map(len, rows.values()))
    down, places = min(80, max(270 / len(rows), 30)), dict[int, complex]()
    radius = min(13, 0.36 * _WIDTH / widest, 0.3 * down)
    for depth, nodes in enumerate(rows.values()):
        across = (np.arange(len(nodes)) - (len(nodes) - 1) / 2) * min(_WIDTH / len(nodes), 90)
        places |= dict(zip(nodes, (across + 1j * down * depth).tolist(), strict=True))
    left = round(min(at.real for at in places.values()) - 2.5 * radius, 1)
    return places, radius, [(name, left, down * depth - radius - 4) for depth, name in enumerate(rows)]


def _arrow(start: complex, end: complex, radius: float, strength: float, *, is_ring: bool) -> dict[str, Any]:
    if start == end:
        bends = start + 3 * radius * (start / _RING if is_ring else 1) * np.exp([-0.6j, 0.6j])
    else:
        # Within a row it must clear the neurons between its ends.
        is_level = not is_ring and start.imag == end.imag
        bend = 0.12 if is_ring else 0.06 + is_level * min(0.5, 1.3 * radius / abs(end - start))
        bends = start + (end - start) * (np.array([0.35, 0.65]) + 1j * bend)
    first, last = (radius * away / abs(away) for away in bends - [start, end])
    # The line stops short of the tip, which it would blunt.
    tip, back = end + last, last / 16 * (4 + 4 * strength)
    return {
        "line": "M{} C{} {} {}".format(*map(_point, [start + first, *bends, tip + back])),
        "head": " ".join(map(_point, [tip, tip + back * (1 + 0.5j), tip + back * (1 - 0.5j)])),
        "width": round(radius / 16 * (0.4 + (2.6 if is_ring else 1.8) * strength), 2),
    }


def _point(at: complex) -> str:
    return f"{at.real:.1f},{at.imag:.1f}"
