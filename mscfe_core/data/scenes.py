"""Find the object whose own surroundings look most like a host picture: a boat for water, a cow for grass."""

from collections.abc import Sequence

import cv2
import numpy as np

from mscfe_core.data.photos import Photo
from mscfe_runtime.decode import read_pixels
from mscfe_runtime.errors import PictureError
from mscfe_runtime.prepare import resize

THUMBNAIL = (96, 96)
BANDS = 4
WEIGHTS = np.array([0.5, 2, 1.5, 12], np.float32)  # of lightness, two colour axes and roughness
CANDIDATES = 400


def describe(pixels: np.ndarray, hidden: np.ndarray | None = None) -> np.ndarray:
    """Colour and roughness in bands from top to bottom. `hidden`, a thumbnail-sized mask, marks what to leave out."""
    colours = cv2.cvtColor(resize(pixels, THUMBNAIL), cv2.COLOR_RGB2Lab).astype(np.float32)
    roughness = np.log1p(np.abs(cv2.Laplacian(colours[..., 0], cv2.CV_32F)))
    values = (np.dstack([colours, roughness]) * WEIGHTS).reshape(BANDS, -1, len(WEIGHTS))
    shares = (np.ones(THUMBNAIL) if hidden is None else 1 - hidden / 256).reshape(BANDS, -1, 1)
    return ((values * shares).sum(1) / shares.sum(1)).ravel()


class Scenes:
    """The surroundings of the objects in `photos`. Each photo is read when it first becomes a candidate."""

    def __init__(self, photos: Sequence[Photo]) -> None:
        self._photos = photos
        self._described: dict[int, np.ndarray] = {}

    def most_like(self, pixels: np.ndarray, unlike: Photo, rng: np.random.Generator) -> Photo:
        """The best of some photos drawn at random, so that a host meets many objects."""
        drawn = rng.integers(len(self._photos), size=min(CANDIDATES, len(self._photos) // 2 + 1))
        distances = np.abs(np.array([self._describe(index) for index in drawn]) - describe(pixels)).sum(1)
        distances[[self._photos[index] is unlike for index in drawn]] = np.inf
        return self._photos[drawn[distances.argmin()]]

    def _describe(self, index: int) -> np.ndarray:
        if index not in self._described:
            photo = self._photos[index]
            try:
                hidden = photo.object_mask(THUMBNAIL, np.random.default_rng(0))
                self._described[index] = describe(read_pixels(photo.path, 2 * THUMBNAIL[0]), hidden)
            except PictureError:  # it is reported when it is drawn as a host
                self._described[index] = np.full(BANDS * len(WEIGHTS), np.inf)
        return self._described[index]
