"""Compare an exported model with FP32 PyTorch, on the example pictures at every input size."""

from collections.abc import Callable

import numpy as np
import onnx
import onnxruntime
import torch

from mscfe_core.checkpoint import Checkpoint
from mscfe_runtime.bundled import EXAMPLES
from mscfe_runtime.close_look import confirm
from mscfe_runtime.datasets import list_pictures
from mscfe_runtime.decode import read_pixels
from mscfe_runtime.engine import HEAT, INPUT, Maps
from mscfe_runtime.errors import ModelError
from mscfe_runtime.interpret import interpret, soften
from mscfe_runtime.overview import consult
from mscfe_runtime.prepare import resize, size_of
from mscfe_runtime.result import Details
from mscfe_runtime.views import Views

# In FP32 the largest error of any pixel; otherwise the mean error of any map.
TOLERANCES = {"fp32": 1e-3, "fp16": 0.005, "int8": 0.03}
NEAR_TIE = 0.05  # INT8 moves scores a little, so one that lies at the threshold may cross it by this much

Run = Callable[[np.ndarray], Maps]


class Reference:
    def __init__(self, checkpoint: Checkpoint) -> None:
        network, info = checkpoint
        self._info, self._threshold = info, info.threshold()
        examples = [read_pixels(path) for path in list_pictures(EXAMPLES)]
        self._batches = [np.stack([resize(pixels, size) for pixels in examples]) for size in info.input_sizes]

        @torch.inference_mode()
        def run(batch: np.ndarray) -> Maps:
            return {name: values.numpy() for name, values in network.maps(torch.from_numpy(batch)).items()}

        self._maps = [*map(run, self._batches)]
        self._scores = [self._score(run, batch, maps) for batch, maps in zip(self._batches, self._maps, strict=True)]

    def check(self, name: str, run: Run, precision: str, max_batch: int | None = None) -> str:
        """Describe the agreement, or raise if it falls short. Each size runs as one picture, then the rest."""
        errors, ties, exact = [], 0, precision == "fp32"
        for batch, expected, wanted in zip(self._batches, self._maps, self._scores, strict=True):
            cuts = range(1, len(batch), max_batch or len(batch))
            parts = [run(part) for part in np.split(batch, cuts)]
            found = {key: np.concatenate([part[key] for part in parts]) for key in expected}
            differences = [np.abs(found[key] - expected[key]) for key in expected]
            error = float(np.max([d.max() if exact else d.mean((1, 2)).max() for d in differences]))
            place = "{} fails its check at {}x{}".format(name, *size_of(batch[0]))
            if not error < TOLERANCES[precision]:
                raise ModelError(f"{place}: it is off by {error:.2g}")
            own = self._score(run, batch, found)
            crossed = np.abs(_evened(own) - _evened(wanted))[(own >= self._threshold) != (wanted >= self._threshold)]
            if (crossed > (NEAR_TIE if precision == "int8" else 0)).any():
                raise ModelError(f"{place}: a verdict differs from PyTorch's")
            errors.append(error)
            ties += len(crossed)
        verdicts = f"equal verdicts but for {ties} at the threshold" if ties else "equal verdicts"
        return f"{verdicts}, {'largest' if exact else 'mean'} error {max(errors):.1e}"

    def _score(self, run: Run, batch: np.ndarray, maps: Maps) -> np.ndarray:
        if size_of(batch[0]) not in self._info.buckets:  # an overview alone gives no verdict
            return np.empty(0)

        def infer(view: np.ndarray) -> np.ndarray:
            return run(view[None])[HEAT][0]

        def score(pixels: np.ndarray, heat: np.ndarray) -> float:
            heat = consult(pixels, heat, self._info, infer)
            if self._info.close_look:
                heat = confirm(pixels, heat, infer)
            views = Views(size_of(pixels), Details("array"), pixels, detail=None, preview=None, obstacle=None)
            return interpret(views, heat, edges=None, tiles=0, threshold=1).score

        return np.array([*map(score, batch, maps[HEAT])])


def _evened(scores: np.ndarray) -> np.ndarray:
    """Soften scores under 0.5 as those above are. An uncalibrated threshold lies just there."""
    return np.where(scores < 0.5, 1 - soften(1 - scores), scores)


def literally(model: onnx.ModelProto) -> Run:
    """Run a graph as it is written, with no optimization that could drop its rounding."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    names = [output.name for output in model.graph.output]
    return lambda pictures: dict(zip(names, session.run(names, {INPUT: pictures}), strict=True))
