import sys

import numpy as np
from visual_agent import VisualAgent

import evowalk
from evowalk.analysis.figures.information import information_figure
from evowalk.analysis.figures.records import map_figure, paths_figure

budget = int(sys.argv[1]) if sys.argv[1:] else 25_000
runs = [evowalk.search(VisualAgent(), seed=seed, max_evaluations=budget) for seed in range(4)]
trials = evowalk.record(result := max(runs, key=lambda run: run.best_fitness))
paths_figure(trials, (trials.x - trials.object_x).rename("x − object x"), color="shape").savefig("paths.png")
unseen = {"shape": ["circle", "diamond", "line"], "object_x": np.linspace(-80, 80, 161)}
map_figure(evowalk.record(result, over=unseen, traces=False)).savefig("map.png")

dense = {"shape": ["circle", "diamond"], "object_x": np.linspace(-50, 50, 200)}
inter = evowalk.record(result, over=dense, every=10).isel(neuron=slice(7, 12))  # Neurons 8 to 12.
found = evowalk.mutual_information(inter, "shape", neighbors=10)
information_figure(found).savefig("information.png")

# Hold each interneuron at its mean output. The others are controls for the one that knows most.
means = inter.neuron_output.mean(["shape", "object_x", "time"]).values
held = evowalk.record(result, over={"clamps": [[], *([pair] for pair in enumerate(means, 8))]})
held["clamps"] = ["none", *found.neuron.values]
print(held.fitness.to_series())
best = held.sel(clamps=["none", found.information.max("time").idxmax().item()])
offset = (best.x - best.object_x).rename("x − object x")
paths_figure(best, offset, color="shape", panels="clamps").savefig("clamp.png")
