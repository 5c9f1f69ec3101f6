"""Move a network's mask to the level at which it fits splices best."""

from collections.abc import Iterable

import numpy as np
import torch

from mscfe_core.data.sample import Sample
from mscfe_core.network.model import Mscfe
from mscfe_runtime.engine import HEAT
from mscfe_runtime.errors import InputError
from mscfe_runtime.metrics import overlap
from mscfe_runtime.model_info import ModelInfo
from mscfe_runtime.overview import consult

SHIFTS = sorted((step / 2 for step in range(-6, 7)), key=abs)  # of the logits; a tie goes to the smallest


@torch.no_grad()
def balance(network: Mscfe, info: ModelInfo, samples: Iterable[Sample]) -> tuple[float, float, float]:
    """Change `network`. Return the shift of its final logits, and the mean pixel F1 before and after."""

    def infer(picture: np.ndarray) -> np.ndarray:
        return network.maps(torch.from_numpy(picture)[None])[HEAT][0].numpy()

    scores = []
    for pixels, mask in samples:
        if (truth := mask > 127).any():
            logits = torch.from_numpy(consult(pixels, infer(pixels), info, infer)).logit().numpy()
            scores.append([overlap(logits + shift >= 0, truth).f1 for shift in SHIFTS])
    if not scores:
        raise InputError("no sample holds a splice; ask for more samples")
    means = np.mean(scores, 0)
    shift = SHIFTS[means.argmax()]
    network.heads.shift(shift)
    return shift, means[0], means.max()
