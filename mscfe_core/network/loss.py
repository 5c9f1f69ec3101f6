"""The loss of equation 5, and two optional terms that the paper lacks."""

import torch
from torch import Tensor
from torch.nn import functional as F

from mscfe_core.network.edges import sobel_kernels
from mscfe_core.network.model import Prediction
from mscfe_runtime.interpret import SCORE_WINDOW, SOFTENING

RANKING_SHARPNESS = 10


def edge_truth(mask: Tensor) -> Tensor:
    """Where the Sobel operator finds a step in a mask. The picture's own border is not an edge."""
    padded = F.pad((mask >= 0.5).to(mask.dtype), (1, 1, 1, 1), mode="replicate")
    return (F.conv2d(padded, sobel_kernels().to(mask)).abs().sum(1, keepdim=True) > 0.5).to(mask.dtype)


def dice_loss(logits: Tensor, truth: Tensor, dims: tuple[int, ...]) -> Tensor:
    predicted = torch.sigmoid(logits)
    return 1 - (2 * (predicted * truth).sum(dims) + 1) / ((predicted + truth).sum(dims) + 1)


def ranking_loss(logits: Tensor, truth: Tensor, window: int) -> Tensor:
    """Asks that each splice's hottest window be hotter than every picture's hottest untouched one.

    A verdict rests on one window, which a loss averaged over pixels hardly notices. `truth` has the size of `logits`.
    """
    heat, spliced = (F.avg_pool2d(values, window, 1).flatten(1) for values in ((logits / SOFTENING).sigmoid(), truth))
    found, false = (heat.masked_fill(~chosen, 0).amax(1) for chosen in (spliced > 0, spliced == 0))
    counted = (truth.amax((1, 2, 3)) >= 0.5)[:, None]
    misranked = F.softplus(RANKING_SHARPNESS * (false[None] - found[:, None]) + 1)
    return (misranked * counted).mean(1).sum() / counted.sum().clamp(min=1)


def splice_loss(prediction: Prediction, truth: Tensor, mask_dice: float = 0.0, ranking: float = 0.0) -> Tensor:
    """Cross-entropy on each mask plus Dice on the edges, for a truth of shape (batch, 1, height, width).

    `mask_dice` weights Dice on the final mask of each spliced picture, which makes a small region count as much
    as a large one. `ranking` weights `ranking_loss`.
    """
    masks = [(m.float(), F.adaptive_avg_pool2d(truth, (m.shape[2], m.shape[3]))) for m in prediction.masks]
    loss = torch.stack([F.binary_cross_entropy_with_logits(*pair) for pair in masks]).sum()
    for edges, (_, target) in zip(reversed(prediction.edges), reversed(masks), strict=False):
        loss = loss + dice_loss(edges.float(), edge_truth(target), (0, 1, 2, 3)) / len(prediction.edges)
    if mask_dice:
        spliced = truth.amax((1, 2, 3)) >= 0.5
        loss = loss + mask_dice * (dice_loss(*masks[0], (1, 2, 3)) * spliced).sum() / spliced.sum().clamp(min=1)
    if ranking:
        window = max(1, SCORE_WINDOW * masks[0][0].shape[3] // truth.shape[3])
        loss = loss + ranking * ranking_loss(*masks[0], window)
    return loss
