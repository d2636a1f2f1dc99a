import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import evowalk
from evowalk import InputError, WalkerSpec

RECORDS = map(json.loads, (Path(__file__).parent / "data" / "circuits.jsonl").read_text().splitlines())
WALKER = next(
    each["genome"] for each in RECORDS if each["fitness"] > 0.6 and WalkerSpec(**each["task"]) == WalkerSpec()
)
SENSING = {"angle_sensor": True, "rate_sensor": True}


@pytest.mark.parametrize(
    ("fields", "over"),
    [
        ({}, {"max_force": [0, 0.001, 0.05, 0.07], "leg_length": [12, 15.5], "max_torque": [0, 0.03]}),
        ({"score": "steady"}, {"dt": [0.05, 0.1], "max_angle": [0.4, 0.6], "start_angle": [None, 0.1]}),
        ({}, {"max_stretch": [9, 20], "max_speed": [0.5, 6], "effort_cost": [0, 0.1], "steps": [900, 2200]}),
        (SENSING, {"max_weight": [15, 16], "min_time_constant": [0.5, 0.6], "max_angular_speed": [0.1, 1]}),
        ({}, {"lesions": [[], [2]], "clamps": [[], [[3, 0.4]]], "cut_connections": [[], [[3, 1]], [[1, 1]]]}),
        ({}, {"start_states": [[], [1, -2, 3]], "rules": ["classic", "one_way"], "max_bias": [15.9, 16]}),
        ({}, {"noise": [0, 0.1, 0.2], "start_state_spread": [0, 1, 2], "dt": [0.08, 0.1], "seed": [0, 5]}),
        ({"random_start_angle": True}, {"max_angle": [0.4, 0.6], "seed": [0, 5]}),
        (SENSING, {"modulation_amplitude": [0, 0.1, 0.2], "modulation_period": [50, 220], "dt": [0.08, 0.1]}),
    ],
)
def test_a_map_has_the_very_numbers_of_each_condition_alone(fields, over):
    genome = np.append(WALKER, np.full(WalkerSpec(**fields).genes - len(WALKER), 0.002))
    data = evowalk.record(genome, over, task=WalkerSpec(**fields), traces=False)
    assert data["fitness"].max() > 0.3
    for place, cell in enumerate(product(*over.values())):
        changes = dict(zip(over, cell, strict=True))
        seed, task = changes.pop("seed", 0), WalkerSpec(**fields, **changes)
        alone = evowalk.measure([genome], task, seed=seed)
        alone["fitness"] = evowalk.evaluate([genome], task, seed=seed)
        mapped = {name: values.data.ravel()[[place]] for name, values in data.items()}
        np.testing.assert_equal(mapped, dict(alone), str(changes))


def test_a_circuit_is_mapped_as_it_is_replayed():
    circuit = evowalk.Circuit.from_genome(WALKER, "walker")
    circuit.gains[:] = 1.01
    data = evowalk.record(circuit, {"lesions": [[], [3]], "max_force": [0.04, 0.06]}, traces=["x"])
    for lesions, force in product([[], [3]], [0.04, 0.06]):
        cell = data.sel(lesions=str(lesions), max_force=force)
        replay = evowalk.replay(circuit, lesions=lesions, max_force=force)
        assert cell["fitness"] == replay.fitness
        np.testing.assert_array_equal(cell["x"], replay.table()["x"])


@pytest.mark.parametrize(
    ("over", "message"),
    [
        ({"leg_length": [15, 0, 16]}, "over.leg_length: give at least 0.001, not 0"),
        ({"min_time_constant": [1, 5], "max_time_constant": [6, 4]}, "give at least min_time_constant"),
        ({"max_sensor_weight": [16, 8]}, "no effect"),
        ({"modulation_period": [220, 100]}, "no effect"),
    ],
)
def test_any_cell_that_is_wrong_is_refused(over, message):
    with pytest.raises(InputError, match=message):
        evowalk.record(WALKER, over, task="walker", traces=False)
