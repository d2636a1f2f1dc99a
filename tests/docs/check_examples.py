"""Runs the manual's examples as a reader would: page by page, in an empty folder. See `make test-docs`.

A `python` block is run, and so is a `sh` block. Fragments that need more than the package, such as
Docker or a second terminal, are fenced as `py` or `console`. One with `file=NAME` is added to that file.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE = re.compile(r"^```\w+ file=(\S+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.timeout(900)
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("node_modules"))
    for name, text in FILE.findall(page.read_text(encoding="utf-8")):
        with (tmp_path / name).open("a", encoding="utf-8") as file:
            file.write(text)
    script = "".join(
        code
        if language == "python"
        else f"__import__('subprocess').run(['sh', '-ec', {code!r}], check=True)\n"
        for language, code in BLOCK.findall(page.read_text(encoding="utf-8"))
    )
    (tmp_path / "page.py").write_text(script, encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
