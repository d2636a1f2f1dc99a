"""Lays out a network for `parts/best.html`, fast enough for every generation of a playback."""

from typing import Any

import numpy as np

MAX_NEURONS = 24
_MAX_LINKS, _RING = 50, 68


def circuit_view(network: Any) -> dict[str, Any]:
    """Return neurons and sensors on a ring, and the strongest links. Points are complex numbers."""
    names = [*map(str, range(1, network.neurons + 1)), *network.sensors]
    outward = -1j * np.exp(2j * np.pi * np.arange(len(names)) / len(names))
    places, radius = _RING * outward, min(16, 110 / len(names))
    strengths = np.abs(network.weights) / (np.abs(network.weights).max() or 1)
    links = []
    weakest_first = sorted(np.argwhere(strengths).tolist(), key=lambda at: strengths[*at])
    for source, target in weakest_first[-_MAX_LINKS:]:
        start, end, strength = places[source], places[target], strengths[source, target]
        if source == target:
            bends = start + 3 * radius * outward[source] * np.exp([-0.6j, 0.6j])
        else:
            bends = start + (end - start) * (np.array([0.35, 0.65]) + 0.12j)
        first, last = (
            radius * (bend - at) / abs(bend - at) for bend, at in zip(bends, (start, end), strict=True)
        )
        # The line stops short of the tip, which it would blunt.
        tip, back = end + last, last / radius * (4 + 4 * strength)
        links.append(
            {
                "line": "M{} C{} {} {}".format(*map(_point, [start + first, *bends, tip + back])),
                "head": " ".join(map(_point, [tip, tip + back * (1 + 0.5j), tip + back * (1 - 0.5j)])),
                "width": round(radius / 16 * (0.4 + 2.6 * strength), 2),
                "weight": float(network.weights[source, target]),
                "about": f"{names[source]} to {names[target]}",
            }
        )
    nodes = [(name, round(at.real, 1), round(at.imag, 1)) for name, at in zip(names, places, strict=True)]
    return {"nodes": nodes, "links": links, "radius": radius, "roles": network.roles}


def _point(at: complex) -> str:
    return f"{at.real:.1f},{at.imag:.1f}"
