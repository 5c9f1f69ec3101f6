"""A second opinion, from the picture at half size and mirrored.

At full size the network leans on fine traces, which JPEG and a careful cut remove. Here it must do without them.
"""

from collections.abc import Callable

import cv2
import numpy as np

from mscfe_runtime.model_info import ModelInfo
from mscfe_runtime.prepare import resize, size_of

SHARE = 0.4
SUREST = 1e-5  # how near to 0 or 1 an opinion may be


def consult(
    picture: np.ndarray, heat: np.ndarray, info: ModelInfo, infer: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """`heat`, blended in log odds with that of the overview, if the model has one. `infer` gives a picture's heat."""
    if not info.overviews:
        return heat
    size = size_of(picture)
    small = resize(picture, info.overviews[info.buckets.index(size)])
    coarse = resize(_log_odds(cv2.flip(infer(cv2.flip(small, 1)), 1)), size)
    return 1 / (1 + np.exp(-(1 - SHARE) * _log_odds(heat) - SHARE * coarse))


def _log_odds(heat: np.ndarray) -> np.ndarray:
    bounded = heat.clip(SUREST, 1 - SUREST)
    return np.log(bounded / (1 - bounded))
