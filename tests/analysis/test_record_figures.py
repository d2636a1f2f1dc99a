import json

import numpy as np
import pytest
from matplotlib.colors import to_hex
from xarray import DataArray, Dataset

import evowalk
from evowalk import InputError
from evowalk.analysis.figures.records import map_figure, paths_figure
from evowalk.envs.rendering.style import BLUE, VERMILION

CONDITIONS = {"shape": ["line", "circle"], "offset": [4.0, 0.0, 1.0], "lesions": ["[]", "[3]"]}
TRAINED = [{"shape": "circle", "offset": offset, "lesions": "[]"} for offset in (0.5, 4.0, 99.0)]


@pytest.fixture
def data():
    fitness = DataArray(np.arange(12.0).reshape(2, 3, 2), CONDITIONS)
    time = DataArray([0, 0.5, 1], {"time": [0, 0.5, 1]})
    body = {"x": fitness * time, "height": 0 * fitness + 9 - time, "mass": 0 * fitness * time}
    variables = {name: each.assign_attrs(role="body") for name, each in body.items()}
    attrs = {"conditions": json.dumps([*CONDITIONS]), "trained": json.dumps(TRAINED)}
    return Dataset(variables | {"fitness": fitness}, attrs=attrs)


def cells(axes):
    return axes.collections[0].get_array().tolist()


def test_each_path_has_its_own_conditions_colour_and_panel(data):
    figure = paths_figure(data, panels="lesions")
    assert [axes.get_title() for axes in figure.axes] == ["lesions = []", "lesions = [3]"]
    assert figure.axes[0].get_ylabel() == "x"
    (lines,) = figure.axes[1].collections
    ends = {
        path[-1, 1]: to_hex(c).upper()
        for path, c in zip(lines.get_segments(), lines.get_colors(), strict=True)
    }
    assert ends == dict.fromkeys([1, 3, 5], BLUE) | dict.fromkeys([7, 9, 11], VERMILION)
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["line", "circle"]


def test_a_path_may_be_computed_and_drawn_against_another_trace(data):
    one = data.sel(shape="circle", offset=[4.0], lesions="[]")
    (axes,) = paths_figure(one, "height", against=-one.x.T + one.offset).axes
    assert axes.collections[0].get_segments()[0].tolist() == [[4, 9], [1, 8.5], [-2, 8]]


def test_a_map_sorts_its_numbers_and_marks_only_what_was_trained_on_that_panel(data):
    intact, lesioned, _ = map_figure(data, panels="lesions").axes
    assert (cells(intact), cells(lesioned)) == ([[2, 4, 0], [8, 10, 6]], [[3, 5, 1], [9, 11, 7]])
    assert intact.collections[0].get_coordinates()[0, :, 0].tolist() == [-0.5, 0.5, 2.5, 5.5]
    assert intact.lines[0].get_xydata().tolist() == [[0.5, 1], [4, 1]]
    assert not lesioned.lines
    assert not map_figure(data.sel(lesions="[3]")).axes[0].lines


def test_a_map_of_trials_says_what_it_averages_and_leaves_gaps_empty(data):
    trials = data.stack(trial=[*CONDITIONS]).reset_index("trial").isel(trial=slice(10))
    axes, bar = map_figure(trials, axes=["shape", "offset"]).axes
    assert cells(axes) == [[2.5, 8.5], [4.5, None], [0.5, 6.5]]
    assert bar.get_ylabel() == "fitness,\nmean over lesions"


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda data: paths_figure(data, "y"), "variable: give one of .*x, height, mass, not 'y'"),
        (lambda data: paths_figure(data, color="x"), "color: give one of .*fitness"),
        (lambda data: paths_figure(data[["fitness"]]), "has no traces"),
        (lambda data: map_figure(data, "shape"), "holds no numbers"),
        (lambda data: map_figure(data, axes=["shape", "shape"]), "give two of shape, offset, lesions"),
        (lambda data: map_figure(data.isel(shape=0, offset=0)), "needs two conditions"),
    ],
)
def test_a_figure_that_cannot_be_drawn_names_the_choices(data, draw, message):
    with pytest.raises(InputError, match=message):
        draw(data)


def test_a_replays_figure_leaves_out_constants_and_gathers_numbered_columns():
    time = np.arange(5.0)
    columns = {"time": time} | {f"weight_{i}": 0 * time + i for i in range(100)} | {"x": time**2}
    columns |= {f"ray_{i}": i * time for i in (1, 2)} | {f"neuron_{i}": i * time for i in range(14)}
    x, rays, neurons = evowalk.Replay(1, columns).figure().axes
    assert [axes.get_ylabel() for axes in (x, rays, neurons)] == ["x", "ray", "neuron"]
    assert [line.get_ydata()[-1] for line in rays.lines] == [4, 8]
    assert np.shape(cells(neurons)) == (14, 5)


def test_conditions_that_fill_no_grid_are_drawn_where_they_lie():
    x, y = np.random.default_rng(0).uniform(size=(2, 5000))
    data = Dataset({"fitness": ("trial", x + 2 * y)}, {"x": ("trial", x), "y": ("trial", y)})
    (squares,) = map_figure(data, axes=["x", "y"]).axes[0].collections
    assert len(squares.get_array()) == 5000
    assert np.allclose(squares.get_array(), squares.get_offsets().data @ [1, 2])


def test_the_order_of_an_arrays_dimensions_does_not_matter(data):
    (axes,) = paths_figure(data, data.time * data.fitness).axes
    assert sorted(path[-1, 1] for path in axes.collections[0].get_segments()) == list(range(12))
