import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mscfe_runtime import Localizer
from mscfe_runtime.errors import ModelError
from mscfe_runtime.interpret import soften
from mscfe_runtime.model_info import ModelInfo
from mscfe_runtime.overview import CEILING, SHARE, consult
from tests.helpers import RED_INFO, picture, write_red_model

INFO = replace(RED_INFO, overviews=((96, 64), (64, 96)))


def flat(pixels, logit):
    return np.full(pixels.shape[:2], 1 / (1 + np.exp(-logit)), np.float32)


@given(first=st.floats(-6, 6), second=st.floats(-6, 6))
def test_a_hotter_overview_raises_log_odds_by_its_share_up_to_the_ceiling(first, second):
    pixels = picture()
    heat = consult(pixels, flat(pixels, first), INFO, lambda view: flat(view, second))
    assert heat.dtype == np.float32
    np.testing.assert_allclose(
        heat, flat(pixels, max(first, min(first + SHARE * (second - first), CEILING))), atol=1e-4
    )


def test_an_overview_alone_stays_far_below_a_finding():
    heat = consult(picture(), flat(picture(), 0), INFO, lambda view: flat(view, 30))
    assert 0.5 < soften(heat).max() < 0.57


@pytest.mark.parametrize(("first", "second"), [(0, 0), (1, 0), (1, 1)])
def test_certain_opinions_give_finite_heat(first, second):
    certain = np.full((128, 192), first, np.float32)
    heat = consult(picture(), certain, INFO, lambda _: np.full((64, 96), second, np.float32))
    assert np.abs(heat - first).max() < 0.1


@pytest.mark.parametrize(("size", "small"), list(zip(INFO.buckets, INFO.overviews, strict=True)))
def test_the_overview_is_small_and_mirrored_and_its_finding_lands_in_place(size, small):
    views = []
    pixels = picture(size, box=(8, 16, 48, 48))
    heat = consult(pixels, flat(pixels, -1), INFO, lambda view: views.append(view) or view[..., 0] / np.float32(255))
    (view,) = views
    assert view.shape == (small[1], small[0], 3)
    assert (view[8:32, -28:-4, 0] == 255).all()
    assert (heat[24:56, 16:48] > 0.5).all()
    assert (heat > 0.5).sum() == (heat[:72, :64] > 0.5).sum()


@pytest.mark.parametrize("info", [RED_INFO, INFO])
def test_the_model_file_decides(tmp_path, info):
    pixels = picture()
    pixels[16:112:2, 32:160, 0] = 0  # stripes, of which only the overview sees the mean
    pixels[17:112:2, 32:160, 0] = 120
    with Localizer(write_red_model(tmp_path / "red.onnx", info)) as localizer:
        heatmap = localizer.localize(pixels).heatmap
    assert (heatmap[65, 96] > 128) == bool(info.overviews)


def test_a_model_of_format_2_keeps_its_threshold_and_gets_no_overview():
    stored = {
        "format": 2,
        "buckets": [[192, 128], [128, 192]],
        "standard": {"threshold": 0.8, "photos": 1000, "false_alarms": 20},
        "thorough": None,
        "measurements": [],
        "known_answer": [],
        "close_look": True,
    }
    assert ModelInfo.from_json(json.dumps(stored)) == replace(RED_INFO, close_look=True)


@pytest.mark.parametrize("overviews", [[[96, 64]], [[96, 64], [0, 96]], None])
def test_damaged_overviews_are_refused(overviews):
    assert ModelInfo.from_json(INFO.to_json()) == INFO
    with pytest.raises(ModelError, match="damaged"):
        ModelInfo.from_json(json.dumps(json.loads(INFO.to_json()) | {"overviews": overviews}))
