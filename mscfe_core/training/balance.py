"""Move a network's mask to the level at which it fits splices best."""

from collections.abc import Iterable

import numpy as np
from torch import Tensor

from mscfe_core.network.model import Mscfe
from mscfe_core.training.validation import predict
from mscfe_runtime.errors import InputError
from mscfe_runtime.metrics import overlap

SHIFTS = sorted((step / 2 for step in range(-6, 7)), key=abs)  # of the logits; a tie goes to the smallest


def balance(network: Mscfe, batches: Iterable[tuple[Tensor, Tensor]]) -> tuple[float, float, float]:
    """Change `network`. Return the shift of its final logits, and the mean pixel F1 before and after."""
    scores = []
    for heat, truth in predict(network, batches):
        if truth.any():
            logits = heat.logit().numpy()
            scores.append([overlap(logits + shift >= 0, truth).f1 for shift in SHIFTS])
    if not scores:
        raise InputError("no sample holds a splice; ask for more samples")
    means = np.mean(scores, 0)
    shift = SHIFTS[means.argmax()]
    network.heads.shift(shift)
    return shift, means[0], means.max()
