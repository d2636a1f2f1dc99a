"""Plain defaults in a model's class become fields."""

import pytest
from own_models import Drift
from pydantic import Field

import evowalk


class Declared(Drift):
    speed = Field(1.0, gt=0)
    signs = (1, -1)
    trials = ({"speed": 2.0}, {"signs": (0, 0)})


def test_tuples_trials_and_bare_fields_are_class_defaults():
    assert [(each.speed, each.signs) for each in Declared(speed=3).variants()] == [(2, (1, -1)), (3, (0, 0))]
    with pytest.raises(evowalk.InputError, match="speed"):
        Declared(speed=0)


def test_a_field_cannot_be_set_on_the_class():
    with pytest.raises(evowalk.InputError, match=r"Declared\(push=...\)"):
        Declared.push = 2.0
