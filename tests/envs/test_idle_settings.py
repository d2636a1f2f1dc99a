import pytest

import evowalk


@pytest.mark.parametrize(
    ("task", "name"),
    [
        ({"kind": "walker", "max_sensor_weight": 4}, "max_sensor_weight"),
        ({"kind": "oscillator", "steps": 1, "teacher_forcing": False}, "teacher_forcing"),
        ({"kind": "oscillator", "target": [*range(20)], "gradient_method": "rtrl"}, "gradient_method"),
        ({"kind": "oscillator", "target": [*range(20)], "teacher_forcing": False}, "teacher_forcing"),
        ({"kind": "gym", "policy": "linear", "neurons": 4}, "neurons"),
        ({"kind": "gym", "max_time_constant": 4}, "max_time_constant"),
        ({"kind": "walker", "steps": 50, "trials": [{"steps": 20}, {"steps": 30}]}, "steps"),
    ],
)
def test_a_setting_that_can_have_no_effect_is_refused(task, name):
    with pytest.raises(evowalk.InputError, match=f"task.{name}: this has no effect"):
        evowalk.search(task, seed=0, max_generations=1)


def test_a_gymnasium_id_given_as_a_kind_is_pointed_to_its_field():
    with pytest.raises(evowalk.InputError, match=r"task\.env_id"):
        evowalk.search("Acrobot-v1")
