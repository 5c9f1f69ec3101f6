"""Splices made on the fly. Untouched samples take every step but the paste."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from mscfe_core.data import processing, shapes
from mscfe_core.data.paste import REFINED, blend, colour_gap, place, seat
from mscfe_core.data.photos import Photo
from mscfe_core.data.processing import log_uniform
from mscfe_core.data.sample import Sample
from mscfe_core.data.scenes import Scenes
from mscfe_runtime.close_look import window_at
from mscfe_runtime.decode import read_pixels
from mscfe_runtime.edits import scaled
from mscfe_runtime.errors import InputError
from mscfe_runtime.prepare import Size, resize, size_of

WORKING_SIDE = 700  # large JPEGs are decoded at a fraction of their size, but no smaller than this
SCENE_AREA = 384 * 288  # about how many pixels of a whole photo the network sees in use
SMALLEST_BOX = 32 * 32  # around a pasted region, in pixels of such a photo
LARGE_SHARE = 0.35
CLOSE_SHARE = 0.12  # of the samples are enlarged and mirrored, as for a close look


class Craft(NamedTuple):
    """How a picture is edited. Hosts and donors draw their `history` from the same odds. The rest are chances."""

    history: Callable[[np.ndarray, np.random.Generator], np.ndarray]
    whole_host: float
    objects: float
    refined_edge: float


WEB = Craft(processing.source_history, whole_host=0.3, objects=0.68, refined_edge=REFINED)
LARGE = Craft(processing.colour_history, whole_host=0.6, objects=0.85, refined_edge=0.8)
"""A photo of many megapixels. Shrunk for the network, its parts differ no more in noise, sharpness or JPEG traces."""


class Synthesizer:
    """Draws hosts and donors from groups of photos. A group's odds grow with the root of its size."""

    def __init__(self, groups: Sequence[Sequence[Photo]], untouched_share: float) -> None:
        self.groups = [group for group in groups if group]
        if len(self) < 2:
            raise InputError("splicing needs at least two photos")
        odds = np.sqrt([len(group) for group in self.groups])
        self.odds = odds / odds.sum()
        self.objects = [photo for group in self.groups for photo in group if photo.mask or photo.outlines]
        self.scenes = Scenes(self.objects)
        self.untouched_share = untouched_share

    def __len__(self) -> int:
        return sum(map(len, self.groups))

    def names(self) -> list[str]:
        return [photo.path.name for group in self.groups for photo in group]

    def sample(self, index: int, size: Size, rng: np.random.Generator) -> Sample:
        close, centre = rng.random() < CLOSE_SHARE, rng.integers(size)
        whole = self._picture(size, rng)
        if close:
            return Sample(*(cv2.flip(resize(part[window_at(tuple(centre), size)], size), 1) for part in whole))
        return whole

    def _picture(self, size: Size, rng: np.random.Generator) -> Sample:
        photo = self._pick(rng)
        craft = LARGE if rng.random() < LARGE_SHARE else WEB
        host = self._host(photo, size, craft, rng)
        canvas = size_of(host)
        mask = np.zeros(host.shape[:2], np.uint8)
        if rng.random() >= self.untouched_share:
            for _ in range(1 + (rng.random() < 0.12)):
                # A careful forger looks for something that suits the scene.
                layers = [self._layer(photo, host, craft, rng) for _ in range(3 if rng.random() < 0.3 else 1)]
                host, pasted = blend(min(layers, key=partial(colour_gap, host=host)), host, rng, craft.refined_edge)
                mask = np.maximum(mask, pasted)
        if rng.random() < 0.1:
            host = processing.add_caption(host, rng)
        if rng.random() < 0.04:
            frame = processing.frame_mask(canvas, rng)
            host[frame], mask[frame] = rng.choice([0, 255]), 0
        if craft is LARGE and rng.random() < 0.5:  # as it left the editor
            return Sample(resize(processing.fine_history(host, rng), size), resize(mask, size))
        return Sample(processing.distribute(host, size, rng), resize(mask, size))

    def _pick(self, rng: np.random.Generator, unlike: Photo | None = None) -> Photo:
        while True:
            group = self.groups[rng.choice(len(self.groups), p=self.odds)]
            if (photo := group[int(rng.integers(len(group)))]) is not unlike:
                return photo

    def _host(self, photo: Photo, size: Size, craft: Craft, rng: np.random.Generator) -> np.ndarray:
        """A view of the photo at the resolution at which it is edited: `size`, or larger and shrunk later."""
        pixels = read_pixels(photo.path, WORKING_SIDE)
        width, height = size_of(pixels)
        widest = min(width / size[0], height / size[1])
        zoom = min(widest, math.sqrt(width * height / SCENE_AREA) * rng.uniform(0.7, 1.4))
        if craft is WEB and 1 <= widest < 2 and rng.random() < 0.3:
            zoom = 1
        elif rng.random() < craft.whole_host:  # real objects must also be seen whole and shrunk, as pasted ones are
            zoom = widest
        view = _crop(pixels, scaled(size, zoom), rng)
        oversize = min(zoom, rng.uniform(1.2, 2.6)) if zoom > 1.1 and rng.random() < 0.45 else 1
        return craft.history(resize(_flip(view, rng), scaled(size, oversize)), rng)

    def _layer(self, host: Photo, view: np.ndarray, craft: Craft, rng: np.random.Generator) -> Sample:
        """Pixels from another photo and their selection, on a canvas the size of the host's `view`."""
        canvas = size_of(view)
        wants_object = rng.random() < craft.objects
        if not wants_object and rng.random() < 0.3:
            return Sample(self._patch(host, canvas, canvas, craft, rng), shapes.border_shape(canvas, rng))
        least = SMALLEST_BOX / SCENE_AREA
        share = log_uniform(least, 0.3, rng) if rng.random() < 0.68 else rng.uniform(0.25, 0.75)
        area = share * canvas[0] * canvas[1]
        if wants_object and (layer := self._object(host, area, view, craft, rng)):
            return layer
        aspect = log_uniform(0.45, 2.2, rng)
        size = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        patch = Sample(self._patch(host, size, canvas, craft, rng), shapes.free_shape(size, rng))
        # A large region often fills a corner or a side, and so shows only part of its outline.
        return place(patch, canvas, rng, 0.4) if share > 0.25 else place(patch, canvas, rng)

    def _patch(self, host: Photo, size: Size, canvas: Size, craft: Craft, rng: np.random.Generator) -> np.ndarray:
        pixels = read_pixels(self._pick(rng, unlike=host).path, WORKING_SIDE)
        width, height = size_of(pixels)
        zoom = math.sqrt(width * height / (canvas[0] * canvas[1])) * rng.uniform(0.5, 1)
        zoom = min(max(zoom, 0.9), width / size[0], height / size[1])
        return _rescale(_crop(pixels, scaled(size, zoom), rng), size, craft, rng)

    def _object(
        self, host: Photo, area: float, view: np.ndarray, craft: Craft, rng: np.random.Generator
    ) -> Sample | None:
        """A layer with an object whose box covers about `area` pixels, if the photos come with outlines."""
        if not self.objects:
            return None
        suited = rng.random() < 0.75
        photo = self.scenes.most_like(view, host, rng) if suited else self.objects[rng.integers(len(self.objects))]
        if photo is host:
            return None
        pixels = read_pixels(photo.path, WORKING_SIDE)
        mask = photo.object_mask(size_of(pixels), rng)
        left, top, width, height = cv2.boundingRect((mask > 127).astype(np.uint8))
        if min(width, height) < 16:
            return None
        box = np.s_[max(top - 8, 0) : top + height + 8, max(left - 8, 0) : left + width + 8]
        # Much enlargement would teach that splices are blurred.
        size = scaled(size_of(mask[box]), min(math.sqrt(area / (width * height)), rng.uniform(1, 1.5)))
        cutout = Sample(_rescale(pixels[box], size, craft, rng), shapes.retrace(resize(mask[box], size), rng))
        margins = np.array([(left, top), np.subtract(size_of(mask), (left + width, top + height))])
        return seat(cutout, margins, view, rng) if rng.random() < 0.85 else place(cutout, size_of(view), rng)


def _crop(pixels: np.ndarray, size: Size, rng: np.random.Generator) -> np.ndarray:
    left, top = rng.integers(np.subtract(size_of(pixels), size).clip(0) + 1)
    return pixels[top : top + size[1], left : left + size[0]]


def _flip(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return cv2.flip(pixels, 1) if rng.random() < 0.5 else pixels.copy()


def _rescale(donor: np.ndarray, size: Size, craft: Craft, rng: np.random.Generator) -> np.ndarray:
    """Give a donor its own history, before or after it is scaled to fit."""
    if rng.random() < 0.5:
        return craft.history(resize(donor, size), rng)
    return resize(craft.history(np.ascontiguousarray(donor), rng), size)
