import contextlib
import importlib.util
import struct
import tracemalloc
import zlib
from types import SimpleNamespace

import camera_messages as messages
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hktrack_ros.media.encodings import ENCODINGS, compressed_frame, depth_view, image_frame
from hktrack_ros.media.jpeg import JpegNeeds
from hktrack_ros.tracking import Box, InputError
from hktrack_ros.tracking.frame import ArrayFrame
from hktrack_ros.tracking.geometry import Grid

_COARSE = np.random.default_rng(0).integers(0, 256, (4, 5, 3), np.uint8)
PICTURE = cv2.resize(_COARSE, (200, 160), interpolation=cv2.INTER_LINEAR)
HAS_CV_BRIDGE = importlib.util.find_spec("cv_bridge") is not None
grids = st.builds(
    Grid.square, st.tuples(st.floats(-150, 350), st.floats(-150, 300)), st.floats(2, 500), st.integers(2, 64)
)
layouts = st.fixed_dictionaries({"padding": st.integers(0, 9), "big_endian": st.booleans()})


def difference(first, second):
    assert first.shape == second.shape and first.dtype == second.dtype == np.uint8
    return np.abs(first.astype(int) - second)


@pytest.mark.parametrize("encoding", ENCODINGS)
@given(grid=grids, layout=layouts)
def test_any_crop_in_any_layout_shows_the_picture(encoding, grid, layout):
    shown = messages.grey(PICTURE) if encoding.startswith("mono") else PICTURE
    frame = image_frame(messages.image(PICTURE, encoding, **layout))
    exact = encoding in ("bgr8", "rgb8", "mono8")
    assert difference(frame.crop(grid), ArrayFrame(shown).crop(grid)).max() <= (0 if exact else 12)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_whole_picture_is_a_new_bgr_array(encoding):
    shown = cv2.cvtColor(messages.grey(PICTURE), cv2.COLOR_GRAY2BGR) if encoding.startswith("mono") else PICTURE
    frame = image_frame(messages.image(PICTURE, encoding, padding=3, big_endian=True))
    frame.picture()[:] = 0
    assert difference(frame.picture(), shown).mean() < 2


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("side", [100, 2000])
def test_a_crop_of_a_4k_image_converts_no_more_than_the_crop(encoding, side):
    message = messages.image(np.zeros((2, 3840, 3), np.uint8), encoding, padding=64)
    message.height, message.data = 2160, message.data * 1080
    tracemalloc.start()
    image_frame(message).crop(Grid.square((1900, 1100), side, 255))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


def test_a_thermal_image_in_a_narrow_range_keeps_its_contrast():
    levels = messages.grey(PICTURE).astype(np.uint16) * 2 + 8000
    picture = image_frame(messages.laid_out(levels, "mono16")).picture()[..., 0]
    assert np.ptp(picture) >= 120 and np.corrcoef(picture.ravel(), levels.ravel())[0, 1] > 0.999


def test_nv12_whose_step_counts_the_chroma():
    message = messages.image(PICTURE, "nv12")
    expected = image_frame(message).picture()
    message.step = 300
    assert np.array_equal(image_frame(message).picture(), expected)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"data": b""}, "96000 bytes of data, not 0"),
        ({"encoding": "mono8", "step": 200}, "32000 bytes of data, not 96000"),
        ({"step": 200}, "step"),
        ({"width": 0}, "1 to 16384"),
        ({"height": 2**31}, "1 to 16384"),
        ({"encoding": "yuyv", "width": 199}, "even width"),
        ({"encoding": "h264"}, "h264"),
    ],
)
def test_a_malformed_image_is_refused_with_the_reason(changes, reason):
    with pytest.raises(InputError, match=reason):
        image_frame(SimpleNamespace(**vars(messages.image(PICTURE)) | changes))


@given(st.sampled_from([*ENCODINGS, "", "32FC1"]), *[st.integers(0, 12)] * 2, st.integers(0, 50), st.integers(-2, 200))
def test_any_header_is_refused_or_readable(encoding, width, height, step, spare):
    data = bytes(max(step * height + spare, 0))
    message = SimpleNamespace(encoding=encoding, width=width, height=height, step=step, is_bigendian=0, data=data)
    with contextlib.suppress(InputError):
        frame = image_frame(message)
        assert frame.picture().shape == (height, width, 3)
        assert all(frame.crop(Grid(Box(-1, -1, side, side), 5, 4)).shape == (4, 5, 3) for side in (4, 40))


@pytest.mark.skipif(HAS_CV_BRIDGE, reason="cv_bridge is installed")
def test_without_cv_bridge_a_rare_encoding_is_refused_with_the_remedy():
    with pytest.raises(InputError, match=r"'bgr16'.*cv-bridge"):
        image_frame(messages.image(PICTURE, "bgr16"))


@pytest.mark.skipif(not HAS_CV_BRIDGE, reason="cv_bridge is not installed")
@given(encoding=st.sampled_from(["bgr16", "rgb16"]), layout=layouts)
def test_cv_bridge_converts_a_rare_encoding_in_any_layout(encoding, layout):
    assert difference(image_frame(messages.image(PICTURE, encoding, **layout)).picture(), PICTURE).max() <= 1


@pytest.mark.parametrize(
    ("values", "suffix", "format"),
    [
        (PICTURE, ".jpg", "jpg"),
        (PICTURE, ".jpg", "rgb8; jpeg compressed bgr8"),
        (PICTURE[..., ::-1], ".png", "rgb8; png compressed rgb8"),
        (PICTURE.astype(np.uint16) * 257, ".png", "bgr16; png compressed bgr16"),
        (cv2.cvtColor(PICTURE, cv2.COLOR_BGR2BGRA), ".png", ""),
        (image_frame(messages.image(PICTURE, "bayer_grbg8"))._values, ".png", "bayer_grbg8; png compressed "),
    ],
)
def test_compressed_formats(values, suffix, format):
    assert difference(compressed_frame(messages.compressed(values, suffix, format)).picture(), PICTURE).mean() < 2


@given(grid=grids, earlier=grids, size=st.sampled_from([(160, 200), (159, 197)]))
def test_a_jpegs_crop_shows_the_picture_whatever_was_read_before(grid, earlier, size):
    picture, needs = PICTURE[: size[0], : size[1]], JpegNeeds()
    message = messages.compressed(picture, ".jpg", "jpeg")
    compressed_frame(message, needs).crop(earlier)
    crop = compressed_frame(message, needs).crop(grid)
    assert np.array_equal(crop, compressed_frame(message).crop(grid))
    assert difference(crop, ArrayFrame(picture).crop(grid)).max() <= 14


def test_a_jpeg_stream_is_decoded_once_a_frame_and_small_while_the_target_is_large(monkeypatch):
    decode, widths, needs = cv2.imdecode, [], JpegNeeds()
    monkeypatch.setattr(cv2, "imdecode", lambda *given: (widths.append((made := decode(*given)).shape[1]), made)[1])
    for side in (100, 100, 100, 30, 30):
        compressed_frame(messages.compressed(PICTURE, ".jpg"), needs).crop(Grid.square((90, 80), side, 32))
    assert widths == [200, 100, 100, 100, 100, 200, 200]


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@given(share=st.floats(0, 0.95))
def test_a_cut_picture_is_refused(suffix, share):
    message = messages.compressed(PICTURE, suffix)
    message.data = message.data[: int(share * len(message.data))]
    with pytest.raises(InputError, match="not a whole"):
        compressed_frame(message)


def test_a_small_file_that_claims_a_huge_picture_is_refused_unread():
    message = messages.compressed(PICTURE)
    chunk = b"IHDR" + struct.pack(">II", 30000, 30000) + message.data[24:29]
    message.data = message.data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + message.data[33:]
    with pytest.raises(InputError, match="too large"):
        compressed_frame(message)


@pytest.mark.parametrize(("encoding", "value"), [("16UC1", np.uint16(2500)), ("32FC1", np.float32(2.5))])
@given(layout=layouts)
def test_depth_is_read_in_metres(encoding, value, layout):
    values, metres = depth_view(messages.laid_out(np.full((3, 5), value), encoding, **layout))
    assert values.shape == (3, 5) and np.allclose(values * metres, 2.5)
