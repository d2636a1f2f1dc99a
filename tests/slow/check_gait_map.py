"""Runs the example that needs pyribs."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "map_gaits.py"


def test_the_map_fills_with_gaits_faster_than_its_first_walkers(tmp_path):
    done = subprocess.run(
        [sys.executable, EXAMPLE], cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True
    )
    gaits, fastest = map(float, re.findall(r"\d[\d.]*", done.stdout))
    assert gaits > 600
    assert 0.5 < fastest < 0.63
    assert (tmp_path / "gaits.png").read_bytes().startswith(b"\x89PNG")
