"""The Python API."""

import os
import weakref
from collections.abc import Generator, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from mscfe_runtime import close_look, known_answer, overview, tiles
from mscfe_runtime.bundled import bundled_engine
from mscfe_runtime.cores import usable_cores
from mscfe_runtime.decoder_pool import DecoderPool
from mscfe_runtime.engine import EDGES, HEAT, open_engines
from mscfe_runtime.errors import InputError, PictureError
from mscfe_runtime.evidence.reading import read_picture_file
from mscfe_runtime.interpret import interpret
from mscfe_runtime.model_info import LOWEST_THRESHOLD, Calibration, ModelInfo
from mscfe_runtime.parallel import ordered_map
from mscfe_runtime.prepare import size_of
from mscfe_runtime.result import Failure, Result
from mscfe_runtime.scheduler import Scheduler
from mscfe_runtime.views import Plan, Views, make_views

Source = str | os.PathLike[str] | bytes | np.ndarray
"""A file's path, a file's bytes, or grey, RGB or RGBA samples."""


class Analyser(Protocol):
    """What a batch run needs of a `Localizer`, or of a cluster of them."""

    info: ModelInfo
    description: dict[str, str]
    threshold: float
    calibration: Calibration | None
    concurrency: int

    def localize(self, source: bytes) -> Result: ...

    def close(self) -> None: ...


class Localizer:
    """A loaded model. It is safe to use from several threads.

    Args:
        engine: An .onnx, .trt or .safetensors file. Default: the bundled model.
        device: `cpu`, `cuda` or `cuda:0,1`. Default: `cuda` for a .trt file, otherwise `cpu`.
        workers: Pictures analysed at once on the CPU. Default: one for each core.
        thorough: Also analyse large pictures in tiles.
        threshold: The score from which the verdict is `indicators`. Default: the model's own.
        edges: Add the predicted boundary map to each result.
        previews: Add a small JPEG copy of the picture to each result.
    """

    def __init__(
        self,
        engine: str | os.PathLike[str] | None = None,
        *,
        device: str | None = None,
        workers: int | None = None,
        thorough: bool = False,
        threshold: float | None = None,
        edges: bool = False,
        previews: bool = False,
    ) -> None:
        if threshold is not None and not LOWEST_THRESHOLD <= threshold <= 1:
            raise InputError(f"the threshold must be from {LOWEST_THRESHOLD} to 1")
        if workers is not None and workers < 1:
            raise InputError("workers must be 1 or more")
        workers = workers or usable_cores()
        resources = ExitStack()
        self._finalizer = weakref.finalize(self, resources.close)
        self._decoders = DecoderPool(workers)
        resources.callback(self._decoders.close)
        engines = open_engines(Path(engine or bundled_engine(device)), device, workers)
        self._scheduler = Scheduler(engines)
        resources.callback(self._scheduler.close)
        for loaded in engines:
            if loaded.description["device"] != "cpu":  # an engine may have been built where it could not be run
                known_answer.check(loaded)
        if edges and EDGES not in engines[0].outputs:
            raise InputError("this model was trained without the edge branch, so it predicts no edges")

        self.info = engines[0].info
        self.description = engines[0].description | {"device": ", ".join(e.description["device"] for e in engines)}
        calibration = self.info.thorough if thorough else self.info.standard
        self.threshold = threshold or self.info.threshold(thorough)
        self.calibration = calibration if calibration and calibration.threshold == self.threshold else None
        """How often untouched photos reach the threshold in use, if that was measured."""
        self.concurrency = self._scheduler.capacity + self._decoders.capacity
        """How many calls of `localize` at once keep decoders and engines busy."""
        self._plan = Plan(self.info.buckets, thorough, previews)
        self._edges = edges

    def localize(self, source: Source) -> Result:
        """Analyse one picture. Raises `PictureError` if it cannot be read."""
        if not self._finalizer.alive:
            raise InputError("this Localizer has been closed")
        if isinstance(source, np.ndarray):
            return self._analyse(make_views(source, self._plan))
        data = source if isinstance(source, bytes) else read_picture_file(Path(source))
        return self._analyse(self._decoders.decode(data, self._plan))

    def stream(self, sources: Iterable[Source]) -> Generator[Result | Failure, None, None]:
        """One outcome for each source, in order. `sources` is read only a little ahead."""
        if isinstance(sources, str | bytes | os.PathLike):
            raise InputError("stream takes several sources; use localize for one")
        # A caller may fill the same array again for the next picture.
        copies = (source.copy() if isinstance(source, np.ndarray) else source for source in sources)
        return ordered_map(self._attempt, copies, self.concurrency)

    def close(self) -> None:
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _attempt(self, source: Source) -> Result | Failure:
        try:
            return self.localize(source)
        except PictureError as error:
            return Failure(error)

    def _analyse(self, views: Views) -> Result:
        if views.obstacle:
            return interpret(views, np.zeros(views.whole.shape[:2], np.float32), None, 0, self.threshold)
        maps = self._scheduler.submit(views.whole).result()
        heat = overview.consult(views.whole, maps[HEAT], self.info, self._scheduler.heat_of)
        heat, places = self._confirm(views.whole, heat), []
        if views.detail is not None:
            places = tiles.windows(size_of(views.detail), size_of(views.whole))
            parts = [views.detail[place] for place in places]
            futures = [self._scheduler.submit(part) for part in parts]
            heats = [self._confirm(part, future.result()[HEAT]) for part, future in zip(parts, futures, strict=True)]
            heat = tiles.join(heat, heats, places, size_of(views.detail))
        return interpret(views, heat, maps[EDGES] if self._edges else None, len(places), self.threshold)

    def _confirm(self, picture: np.ndarray, heat: np.ndarray) -> np.ndarray:
        return close_look.confirm(picture, heat, self._scheduler.heat_of) if self.info.close_look else heat
