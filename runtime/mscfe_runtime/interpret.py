"""From the network's output to a heat map, and from that heat map alone to score, verdict and regions."""

import math

import cv2
import numpy as np

from mscfe_runtime.model_info import SPLICED_LEVEL
from mscfe_runtime.prepare import Size, fit_within, repeats, resize, size_of
from mscfe_runtime.result import Box, Region, Result, Verdict
from mscfe_runtime.views import Views

MAP_SIDE = 1024
SCORE_WINDOW = 32  # pixels of the network's input
SOFTENING = 4  # the root that `soften` takes


def interpret(views: Views, heat: np.ndarray, edges: np.ndarray | None, tiles: int, threshold: float) -> Result:
    """`heat` and `edges` run from 0 to 1. `heat` has the size at which the network saw the picture."""
    heatmap = to_levels(soften(heat), fit_within(views.size, max(MAP_SIDE, *heat.shape)))
    # With tiles, the window is halfway between the two passes' own, so that it suits the findings of both.
    seen = math.sqrt(heat.size * math.prod(size_of(views.whole)))
    score = peak(heatmap, round(SCORE_WINDOW * math.sqrt(heatmap.size / seen)))
    regions = find_regions(heatmap, views.size) if score >= threshold else ()
    verdict = Verdict.INDICATORS if regions else Verdict.NO_INDICATORS
    return Result(
        *views.size,
        score=score,
        verdict=Verdict.INCONCLUSIVE if views.obstacle else verdict,
        regions=regions,
        heatmap=heatmap,
        details=views.details,
        input_size=size_of(views.whole),
        tiles=tiles,
        reason=views.obstacle,
        edges=None if edges is None else to_levels(edges, size_of(heatmap)),
        preview=views.preview,
    )


def soften(heat: np.ndarray) -> np.ndarray:
    """Take a root of odds above even. Eight bits could not tell strong findings apart otherwise."""
    hot, softened = heat > 0.5, heat.copy()
    softened[hot] = 1 / (1 + (1 / heat[hot] - 1).clip(0) ** (1 / SOFTENING))
    return softened


def to_levels(values: np.ndarray, size: Size) -> np.ndarray:
    return cv2.convertScaleAbs(resize(values, size), alpha=255)


def peak(heatmap: np.ndarray, window: int) -> float:
    """The highest mean heat of any square window, from 0 to 1. A speck cannot score high."""
    side = max(window, 1)
    sums = cv2.boxFilter(heatmap, cv2.CV_32S, (side, side), normalize=False, borderType=cv2.BORDER_REFLECT)
    return round(int(sums.max()) / (255 * side * side), 6)


def find_regions(heatmap: np.ndarray, size: Size) -> tuple[Region, ...]:
    """The connected parts of the mask as it is drawn at `size`, largest first."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats((heatmap >= SPLICED_LEVEL).astype(np.uint8))
    widths, heights = (repeats(cells, pixels) for cells, pixels in zip(size_of(heatmap), size, strict=True))
    regions = []
    for label in range(1, count):
        left, top, columns, rows, _ = stats[label]
        down, across = slice(top, top + rows), slice(left, left + columns)
        inside = labels[down, across] == label
        box = Box(*(int(part.sum()) for part in (widths[:left], heights[:top], widths[across], heights[down])))
        area = int(heights[down] @ inside @ widths[across])
        regions.append(Region(box, area, round(float(heatmap[down, across][inside].mean()) / 255, 4)))
    return tuple(sorted(regions, key=lambda region: -region.area))
