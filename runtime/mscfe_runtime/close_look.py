"""Look again at a finding, enlarged and mirrored. A splice tends to stay hot there, and a real object to cool."""

from collections.abc import Callable

import cv2
import numpy as np

from mscfe_runtime.interpret import SCORE_WINDOW, soften
from mscfe_runtime.prepare import Size, resize, size_of
from mscfe_runtime.tiles import Window

ZOOM = 1.5
WORTH_A_LOOK = 0.7  # a score, well below the thresholds that calibration gives
MAX_LOOKS = 4
FADE = 16  # pixels over which a look loses its say, toward its border


def window_at(centre: tuple[int, int], size: Size) -> Window:
    """The part of a picture of `size` that a look at the point `centre` shows."""
    sides = np.round(np.divide(size, ZOOM)).astype(int)
    (left, top), (width, height) = np.clip(centre - sides // 2, 0, size - sides), sides
    return slice(top, top + height), slice(left, left + width)


def confirm(picture: np.ndarray, heat: np.ndarray, infer: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """`heat`, after looks at its hottest place until that is one already seen. `infer` gives a picture's heat.

    Log odds above even become the mean of the first opinion and the close one. So how hot a region is can change,
    but not which pixels are hot: a close view may lie inside a large splice, and see nothing to compare it with.
    """
    size, confirmed = size_of(heat), heat
    total, weight = np.zeros((2, *heat.shape), np.float32)
    for _ in range(MAX_LOOKS):
        _, score, _, (x, y) = cv2.minMaxLoc(cv2.blur(soften(confirmed), (SCORE_WINDOW, SCORE_WINDOW)))
        if score < WORTH_A_LOOK or weight[y, x] >= 1:
            break
        window = window_at((x, y), size)
        close = cv2.flip(infer(cv2.flip(resize(picture[window], size), 1)), 1)
        say = _say(window, size)
        total[window] += say * resize(_strength(close), size_of(say))
        weight[window] += say
        first = _strength(heat)
        mean = first + (total - weight * first) / np.maximum(weight, 1) / 2
        confirmed = np.where(heat > 0.5, 1 / (1 + np.exp(-mean)), heat)
    return confirmed


def _strength(heat: np.ndarray) -> np.ndarray:
    """Log odds, from even up to the most that FP32 tells from certainty."""
    hot = heat.clip(0.5, 1 - 2**-24)
    return np.log(hot / (1 - hot))


def _say(window: Window, size: Size) -> np.ndarray:
    """1 inside the window, falling to 0 at those of its sides that are not the picture's."""
    inside = np.zeros(size[::-1], np.uint8)
    inside[window] = 1
    return np.minimum(cv2.distanceTransform(inside, cv2.DIST_C, 3)[window] / FADE, 1)
