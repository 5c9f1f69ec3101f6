"""A second opinion, from the picture at half size and mirrored.

At full size the network leans on fine traces, which JPEG and a careful cut remove. Here it must do without them.
"""

from collections.abc import Callable

import cv2
import numpy as np

from mscfe_runtime.model_info import ModelInfo
from mscfe_runtime.prepare import resize, size_of

SHARE = 0.5
BLUR = 6  # pixels of the overview, whose outlines are coarse
CEILING = 1  # log odds, which `soften` turns into a heat of 0.56
SUREST = 1e-5  # how near to 0 or 1 an opinion may be


def consult(
    picture: np.ndarray, heat: np.ndarray, info: ModelInfo, infer: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """`heat`, raised where the model's overview, if it has one, is hotter. `infer` gives a picture's heat.

    Log odds move by `SHARE` of the difference. They never fall, since a small splice is lost in an overview. Nor are
    they raised above `CEILING`: an overview takes many real objects for pasted, and must not decide a verdict.
    """
    if not info.overviews:
        return heat
    size = size_of(picture)
    small = info.overviews[info.buckets.index(size)]
    first = _log_odds(heat)
    second = _log_odds(cv2.flip(infer(cv2.flip(resize(picture, small), 1)), 1))
    lead = cv2.GaussianBlur(second - resize(first, small), (0, 0), BLUR).clip(0)
    raised = np.minimum(first + SHARE * resize(lead, size), CEILING)
    return np.maximum(heat, 1 / (1 + np.exp(-raised)))


def _log_odds(heat: np.ndarray) -> np.ndarray:
    bounded = heat.clip(SUREST, 1 - SUREST)
    return np.log(bounded / (1 - bounded))
