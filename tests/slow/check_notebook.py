"""The tutorial, run in a real kernel."""

import base64
import io
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from PIL import Image

TUTORIAL = Path(__file__).parents[2] / "examples" / "tutorial.ipynb"


def outputs_of(notebook, folder):
    """Run it, and return each code cell's outputs by the cell's last line."""
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    return {cell.source.splitlines()[-1]: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}


@pytest.mark.timeout(600)
def test_each_cell_of_the_tutorial_shows_something(tmp_path):
    notebook = nbformat.read(TUTORIAL, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    watched = 'evowalk.search("walker", "ga", max_seconds=1, progress={});'
    notebook.cells += [nbformat.v4.new_code_cell(watched.format(shown)) for shown in (True, False)]
    outputs = outputs_of(notebook, tmp_path)

    (bar,) = outputs.pop(watched.format(True))
    assert '<progress value="1.000">' in bar.data["text/html"]
    assert outputs.pop(watched.format(False)) == []
    for line, shown in outputs.items():
        assert "stream" not in [output.output_type for output in shown], line
        assert ("image/png" if "figure" in line else "text/html") in shown[-1].data, line
    film = re.search('image/gif;base64,(.*?)"', outputs["walk"][-1].data["text/html"])[1]
    assert Image.open(io.BytesIO(base64.b64decode(film))).n_frames > 100
    assert "stable" in outputs["analysis"][-1].data["text/html"]
    assert list(tmp_path.iterdir()) == []
