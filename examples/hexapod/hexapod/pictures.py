"""The walker from above, and its gait diagram."""

import math

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from .legs import HIP_AHEAD, HIP_ASIDE, LEGS, LENGTH, NAMES

WIDTH, HEIGHT = 480, 320
# Pixels to a unit of length. The picture is drawn twice as large, and shrunk to smooth it.
SCALE = 12
INK, FAINT, TRIPODS = "#263242", "#DDE2E8", ("#0072B2", "#E69F00")


def from_above(s):
    """Return a state's picture. The ground's lines move past, and a planted foot is a disc."""
    image = Image.new("RGB", (2 * WIDTH, 2 * HEIGHT), "white")
    pen = ImageDraw.Draw(image)

    def pixel(ahead, left):
        return WIDTH + SCALE * ahead, HEIGHT - SCALE * left

    for mark in range(-40, 60, 10):
        pen.line([pixel(mark - s.x % 10, -30), pixel(mark - s.x % 10, 30)], FAINT, 3)
    for leg in range(LEGS):
        side, colour = 1 if leg < 3 else -1, TRIPODS[leg % 2]
        lifted = LENGTH * math.sin(s.angle[leg]), LENGTH * math.cos(s.angle[leg])
        ahead, aside = (s.ahead[leg], s.aside[leg]) if s.down[leg] else lifted
        x, y = pixel(HIP_AHEAD[leg] + ahead, side * (HIP_ASIDE + aside))
        pen.line([pixel(HIP_AHEAD[leg], side * HIP_ASIDE), (x, y)], colour, 10 if s.down[leg] else 4)
        if s.down[leg]:
            pen.ellipse([x - 16, y - 16, x + 16, y + 16], colour)
    pen.rounded_rectangle([pixel(-16, HIP_ASIDE), pixel(16, -HIP_ASIDE)], 40, INK)
    pen.ellipse([pixel(14, 3), pixel(20, -3)], INK)
    return np.asarray(image.reduce(2))


def gait_diagram(states, dt):
    """Return a figure with a bar for each time that a foot is down, over the body's velocity."""
    time, figure = dt * np.arange(len(states.x)), Figure(figsize=(8, 4), layout="constrained")
    feet, velocity = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    for leg in range(LEGS):
        down = states.down[:, leg] > 0
        feet.fill_between(time, leg - 0.35, leg + 0.35, where=down, color=TRIPODS[leg % 2], linewidth=0)
    feet.set(yticks=range(LEGS), yticklabels=NAMES, ylim=(LEGS - 0.5, -0.5), title="Feet on the ground")
    velocity.plot(time, states.velocity, color=INK)
    velocity.set(xlabel="time", ylabel="velocity", xlim=(0, time[-1]))
    return figure
