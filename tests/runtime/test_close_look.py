import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mscfe_runtime import Localizer
from mscfe_runtime.close_look import MAX_LOOKS, confirm
from mscfe_runtime.model_info import ModelInfo
from tests.helpers import RED_INFO, picture, write_red_model

SIZE = (384, 256)


def sigmoid(logits):
    return (1 / (1 + np.exp(-logits))).astype(np.float32)


def heat_with(*regions):
    logits = np.full(SIZE[::-1], -6.0)
    for (x, y, width, height), logit in regions:
        logits[y : y + height, x : x + width] = logit
    return sigmoid(logits)


def looked_at(heat, close_logit, pixels=None):
    """The confirmed heat and the views that were asked for, where every look gives one value."""
    views = []

    def infer(view):
        views.append(view)
        return sigmoid(np.full(view.shape[:2], close_logit))

    return confirm(picture(SIZE) if pixels is None else pixels, heat, infer), views


@pytest.mark.parametrize(("close", "expected"), [(10, 9), (2, 5), (-20, 4)])
def test_a_finding_takes_the_mean_of_both_opinions(close, expected):
    confirmed, views = looked_at(heat_with(((100, 60, 50, 50), 8)), close)
    assert len(views) == 1
    np.testing.assert_allclose(confirmed, heat_with(((100, 60, 50, 50), expected)), atol=1e-5)


def test_weak_heat_and_specks_cost_no_look():
    heat = heat_with(((100, 60, 80, 80), 3), ((300, 200, 8, 8), 15))
    confirmed, views = looked_at(heat, 10)
    assert confirmed is heat
    assert not views


def test_a_finding_that_cools_passes_the_look_to_the_next():
    first, second = (0, 0, 50, 50), (334, 206, 50, 50)
    confirmed, views = looked_at(heat_with((first, 10), (second, 8)), 0)
    assert len(views) == 2
    np.testing.assert_allclose(confirmed, heat_with((first, 5), (second, 4)), atol=1e-5)


def test_the_view_is_enlarged_and_mirrored_and_its_heat_is_put_back_in_place():
    box = (20, 30, 40, 60)
    pixels = picture(SIZE, box)
    (view,) = looked_at(heat_with((box, 8)), 8, pixels)[1]
    rows, columns = np.nonzero(view[..., 0] > 140)
    assert (columns.min(), columns.max(), rows.min(), rows.max()) == pytest.approx((294, 353, 45, 134), abs=1)

    confirmed = confirm(pixels, heat_with(((20, 30, 80, 60), 8)), lambda seen: sigmoid(12.0 * (seen[..., 0] > 140)))
    assert confirmed[60, [40, 80]] == pytest.approx(sigmoid(np.array([10, 4])), abs=1e-5)


@given(seed=st.integers(0, 2**32), close=st.floats(-40, 40))
def test_the_same_pixels_stay_hot(seed, close):
    heat = sigmoid((picture(SIZE, seed=seed)[..., 1] - 127.5) / 4)
    confirmed, views = looked_at(heat, close)
    assert 1 <= len(views) <= MAX_LOOKS
    assert confirmed.dtype == np.float32
    assert np.array_equal(confirmed > 0.5, heat > 0.5)
    assert np.array_equal(confirmed[heat < 0.5], heat[heat < 0.5])


@pytest.mark.parametrize("thorough", [False, True])
def test_the_model_file_decides(tmp_path, monkeypatch, thorough):
    monkeypatch.setattr("mscfe_runtime.close_look.confirm", lambda _, heat, infer: heat / 4)
    verdicts = []
    for wanted in (False, True):
        model = write_red_model(tmp_path / f"{wanted}.onnx", replace(RED_INFO, close_look=wanted))
        with Localizer(model, thorough=thorough) as localizer:
            verdicts.append(localizer.localize(picture((600, 400), box=(100, 100, 200, 200))).verdict)
    assert verdicts == ["indicators", "no_indicators"]


def test_a_model_of_format_1_keeps_its_threshold_and_gets_no_close_look():
    stored = {
        "format": 1,
        "buckets": [[192, 128], [128, 192]],
        "standard": {"threshold": 0.8, "photos": 1000, "false_alarms": 20},
        "thorough": None,
        "measurements": [],
        "known_answer": [],
    }
    assert ModelInfo.from_json(json.dumps(stored)) == replace(RED_INFO, close_look=False)
