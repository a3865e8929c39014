import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hktrack_ros.tracking import Box, InputError
from hktrack_ros.tracking.frame import ArrayFrame, as_frame, pixel_grid
from hktrack_ros.tracking.geometry import Grid, first_box

places, sides = st.floats(-500, 500), st.floats(2, 500)
boxes = st.builds(Box, places, places, sides, sides)
grids = st.builds(Grid, boxes, st.integers(1, 40), st.integers(1, 40))


@given(grids, places, places)
def test_cell_and_image_coordinates_are_inverses(grid, x, y):
    assert grid.to_image(*grid.to_cell((x, y))) == pytest.approx((x, y), abs=1e-6)


@given(grids, grids)
def test_the_matrix_between_grids_keeps_a_point_in_place(grid, source):
    assert source.to_image(*grid.matrix_to(source) @ (3, 5, 1)) == pytest.approx(grid.to_image(3, 5), abs=1e-6)


@given(grids, boxes)
def test_coverage_adds_up_to_the_area_in_common(grid, box):
    _, _, w, h = grid.area.intersection(box)
    assert grid.coverage(box).sum() * math.prod(grid.step) == pytest.approx(w * h, rel=1e-4, abs=1e-3)


def test_a_strided_cell_is_centred_on_its_pixel():
    pixels = Grid.square((100, 50), 96, 192)
    assert pixels.strided(16).to_image(3, 11) == pytest.approx(pixels.to_image(48, 176))


def test_a_crop_on_the_pixels_is_the_pixels():
    image = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    assert np.array_equal(ArrayFrame(image).crop(pixel_grid(30, 20)), image)
    assert np.array_equal(ArrayFrame(image).crop(Grid(Box(4, 6, 10, 5), 10, 5)), image[6:11, 4:14])


@given(st.tuples(*[st.floats()] * 4))
def test_any_four_numbers_give_a_box_in_the_image_or_a_refusal(values):
    try:
        box = first_box(values, 640, 480)
    except InputError as error:
        assert "box" in str(error)
    else:
        assert min(box.x, box.y) >= 0 and box.x + box.w <= 640.001 and box.y + box.h <= 480.001
        assert min(box.w, box.h) >= 2


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ((1, 2, 3), "four numbers"),
        ("1234", "four numbers"),
        (None, "four numbers"),
        ((0, 0, math.nan, 5), "not finite"),
        ((10, 10, -5, 20), "at least 2 px"),
        ((700, 10, 20, 20), "inside the 640x480 image"),
    ],
)
def test_a_bad_box_is_refused_with_its_cause(values, cause):
    with pytest.raises(InputError, match=cause):
        first_box(values, 640, 480)


@pytest.mark.parametrize(
    "image",
    [None, np.zeros((4, 4, 3), np.float32), np.zeros((4, 4, 2), np.uint8), np.zeros((0, 4), np.uint8), [[1, 2]]],
)
def test_what_is_not_an_image_is_refused(image):
    with pytest.raises(InputError, match="an image must be"):
        as_frame(image)
