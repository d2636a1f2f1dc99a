"""Converts the specs that earlier releases stored."""

import json
from importlib.resources import files
from typing import Any

# What a field stands for where a stored spec lacks it, by the name of its class.
OMITTED: dict[str, Any] = json.loads(files(__package__).joinpath("omitted_fields.json").read_bytes())
