import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mscfe_runtime import Failure, Localizer, MscfeError, PictureError, Verdict, tiles
from mscfe_runtime.interpret import soften
from mscfe_runtime.prepare import choose_bucket
from tests.helpers import encode, picture

PIXELS = picture(box=(10, 20, 60, 40))


def test_paths_bytes_and_arrays_give_the_same_result(red_localizer, tmp_path):
    path = tmp_path / "picture.dat"
    path.write_bytes(encode(PIXELS))
    for source in (path, str(path), path.read_bytes(), PIXELS, PIXELS.astype(np.uint16) * 257):
        result = red_localizer.localize(source)
        assert (result.verdict, result.score, result.width, result.height) == ("indicators", 1, 192, 128)
        assert [(region.box, region.area) for region in result.regions] == [((10, 20, 60, 40), 2400)]
        assert np.array_equal(result.heatmap, PIXELS[..., 0])
        assert np.array_equal(result.mask, PIXELS[..., 0] == 255)


def test_strong_heat_keeps_its_order_in_eight_bits_and_its_side_of_128():
    logits = np.arange(-12.25, 13, 0.5)
    heat = (1 / (1 + np.exp(-logits))).astype(np.float32)
    levels = np.round(255 * soften(heat))
    assert np.array_equal(levels >= 128, logits > 0)
    assert (np.diff(levels[logits > 0]) > 0).all()
    assert soften(np.float32([0, 0.25, 16 / 17, 1, 1.0000001])) == pytest.approx([0, 0.25, 2 / 3, 1, 1])


def test_a_speck_stays_in_the_heat_map_but_gives_no_verdict(red_localizer):
    result = red_localizer.localize(picture(box=(50, 50, 6, 6)))
    assert (result.verdict, result.regions, result.mask) == (Verdict.NO_INDICATORS, (), None)
    assert result.marked().sum() == 36


@given(st.integers(64, 1500), st.floats(0.5, 2), st.lists(st.tuples(*[st.floats(0, 1)] * 4), max_size=3))
def test_outputs_never_contradict_each_other(red_localizer, width, aspect, boxes):
    height = max(64, round(width * aspect))
    pixels = picture((width, height))
    for x, y, across, down in boxes:
        pixels[int(y * height) :, int(x * width) :][: int(down * height), : int(across * width), 0] = 255
    result = red_localizer.localize(pixels)
    assert (result.verdict == "indicators") == (result.score >= 0.8) == bool(result.regions)
    assert result.score <= result.heatmap.max() / 255 + 1e-6
    if result.regions:
        assert result.mask.shape == (height, width)
        _, _, stats, _ = cv2.connectedComponentsWithStats(result.mask.astype(np.uint8))
        assert sorted([*region.box, region.area] for region in result.regions) == sorted(stats[1:].tolist())


@pytest.mark.parametrize(
    ("pixels", "words"),
    [
        (picture((60, 100)), "too small"),
        (picture((900, 100)), "too narrow"),
        (np.full((99, 99), 255, np.uint8), "too flat"),
    ],
)
def test_what_cannot_be_judged_is_inconclusive(red_localizer, pixels, words):
    result = red_localizer.localize(pixels)
    assert (result.verdict, result.score, result.heatmap.any()) == ("inconclusive", 0, False)
    assert words in result.reason


@pytest.mark.parametrize("array", [np.zeros((9, 9, 3)), np.zeros((3, 9, 9), np.uint8), np.zeros((0, 9), np.uint8)])
def test_a_bad_array_is_refused(red_localizer, array):
    with pytest.raises(PictureError, match="array"):
        red_localizer.localize(array)


def test_a_stream_keeps_order_and_survives_failures(red_localizer, tmp_path):
    outcomes = list(red_localizer.stream([PIXELS, tmp_path / "absent.jpg", b"text", tmp_path, picture()]))
    assert [type(outcome) is Failure for outcome in outcomes] == [False, True, True, True, False]
    assert [outcomes[0].verdict, outcomes[4].verdict] == ["indicators", "no_indicators"]
    assert "No such file" in outcomes[1].reason


def test_a_stream_is_lazy(red_localizer):
    taken = itertools.count()
    stream = red_localizer.stream(PIXELS for _ in taken)
    assert len(list(itertools.islice(stream, 3))) == 3
    stream.close()
    assert next(taken) <= 3 + 4 * red_localizer.concurrency


def test_a_stream_may_reuse_one_array(red_localizer):
    def frames(buffer):
        for x in range(12):
            buffer[:] = picture(box=(x, 20, 60, 40))
            yield buffer

    assert [result.regions[0].box.x for result in red_localizer.stream(frames(picture()))] == list(range(12))


def test_a_closed_localizer_says_so(red_model):
    with Localizer(red_model) as localizer:
        pass
    with pytest.raises(MscfeError, match="closed"):
        localizer.localize(PIXELS)


@pytest.mark.parametrize(
    ("size", "bucket"),
    [((384, 256), (384, 256)), ((90, 140), (256, 384)), ((640, 480), (448, 320)), ((3000, 4000), (320, 448))],
)
def test_the_bucket_follows_shape_and_area(size, bucket):
    assert choose_bucket(size, [(384, 256), (256, 384), (448, 320), (320, 448), (384, 384)]) == bucket


def test_thorough_finds_what_shrinking_loses(red_model, red_localizer):
    pixels = picture((1200, 800), box=(601, 333, 90, 90))
    with Localizer(red_model, thorough=True) as localizer:
        result = localizer.localize(encode(pixels))
        assert localizer.localize(PIXELS).tiles == 0
    assert red_localizer.localize(pixels).verdict == "no_indicators"
    assert result.tiles > 50
    assert [region.box for region in result.regions] == [pytest.approx((601, 333, 90, 90), abs=4)]


@given(st.integers(192, 900), st.integers(128, 700))
def test_tiles_that_disagree_leave_no_seam(width, height):
    places = tiles.windows((width, height), (192, 128))
    heats = [np.full((128, 192), 0.45 + 0.1 * (i % 2), np.float32) for i in range(len(places))]
    joined = tiles.join(np.zeros((128, 192), np.float32), heats, places, (width, height))
    assert joined.min() > 0
    assert max(np.abs(np.diff(joined, axis=axis)).max() for axis in (0, 1)) < 0.03
