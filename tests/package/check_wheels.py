"""Checks that each documented install needs no compiler, on every system and Python that is promised.

It resolves the dependencies for each, and runs nothing there. See `make test-package`.
"""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PYTHONS = ["3.11", "3.12", "3.13", "3.14", "3.15"]
SYSTEMS = {
    "x86_64-pc-windows-msvc": PYTHONS,
    "aarch64-apple-darwin": PYTHONS,
    "x86_64-apple-darwin": PYTHONS[:3],
    "aarch64-manylinux_2_28": PYTHONS,
    "x86_64-manylinux_2_28": PYTHONS,
}
INSTALLS = {
    "plain": [],
    "box2d": ["--extra=box2d"],
    "cluster": ["--extra=cluster"],
    "make run": ["--constraints=constraints.txt"],
    "make test": ["--constraints=constraints.txt", "--extra=dev"],
}


def resolved(system, python, *arguments, given=None):
    target = [f"--python={sys.executable}", f"--python-platform={system}", f"--python-version={python}"]
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate"]
    ended = subprocess.run(
        [*command, *target, *arguments], input=given, cwd=ROOT, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


@pytest.mark.parametrize("install", INSTALLS)
@pytest.mark.parametrize(
    ("system", "python"), [(system, each) for system in SYSTEMS for each in SYSTEMS[system]]
)
def test_every_version_that_pip_would_choose_has_a_wheel(system, python, install):
    # pip takes the newest version even if an older one has a wheel, so the choice comes first.
    chosen = resolved(system, python, "pyproject.toml", *INSTALLS[install])
    assert "numba==" in chosen
    assert resolved(system, python, "-", "--only-binary=:all:", given=chosen) == chosen
    if install == "box2d":
        assert ("box2d==" in chosen) == (python in PYTHONS[:3] and "aarch64-manylinux" not in system)


def test_a_missing_wheel_is_noticed():
    with pytest.raises(AssertionError, match="wheel"):
        resolved("aarch64-manylinux_2_28", "3.11", "-", "--only-binary=:all:", given="box2d==2.3.10")
