"""Maps the fastest walker for each period and duty factor, with MAP-Elites from pyribs: pip install ribs"""

import matplotlib.pyplot as plt
import numpy as np
from ribs.archives import GridArchive
from ribs.emitters import IsoLineEmitter
from ribs.schedulers import Scheduler

import evowalk

walkers = [evowalk.search("walker", seed=seed, target_fitness=0.4).best_genome for seed in range(10)]
archive = GridArchive(solution_dim=15, dims=(40, 30), ranges=[(0, 120), (0, 1)], seed=0)
emitter = IsoLineEmitter(
    archive, initial_solutions=walkers, iso_sigma=0.05, bounds=[(-1, 1)] * 15, batch_size=256, seed=0
)
scheduler = Scheduler(archive, [emitter])
for _ in range(200):
    found = evowalk.measure(scheduler.ask(), "walker")
    gaits = np.column_stack([found["period"], found["duty_factor"]])
    # pyribs takes no NaN, so those with no gait or too long a one go to a corner, at a velocity of 0.
    on_map = found["period"] < 120
    scheduler.tell(found["steady_velocity"] * on_map, np.where(on_map[:, None], gaits, 0))

elites, velocity = archive.data(), np.full(archive.dims, np.nan)
velocity.flat[elites["index"]] = elites["objective"]
plt.colorbar(plt.pcolormesh(*archive.boundaries, velocity.T), label="Steady velocity")
plt.gca().set(xlabel="Period (time units)", ylabel="Duty factor")
plt.savefig("gaits.png", dpi=130, bbox_inches="tight")
print(f"{np.sum(velocity > 0)} gaits; the fastest has a steady velocity of {np.nanmax(velocity):.3f}")
