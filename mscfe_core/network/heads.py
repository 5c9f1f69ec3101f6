"""Edge-supervision localization: equation 4."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mscfe_core.config import NetworkConfig
from mscfe_core.network.layers import restride
from mscfe_core.network.sccm import Sccm


class ProgressiveHeads(nn.Module):
    """Four SCCM heads from coarse to fine. Each sees its features weighted by the previous mask."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.heads = nn.ModuleList(map(Sccm, config.fused_widths, config.folds))

    def forward(self, fused: Sequence[Tensor], edges: Sequence[Tensor]) -> list[Tensor]:
        """Mask logits, finest first. `edges` is empty in a network without the edge branch."""
        strides = self.config.strides
        masks: list[Tensor] = []
        for i in reversed(range(len(fused))):
            features = fused[i]
            if edges:
                # Edges add weight. A plain product would erase the inside of a region.
                source = i if self.config.edge_per_scale else -1
                features = features * (1 + restride(torch.sigmoid(edges[source]), strides[source], strides[i]))
            if not masks:
                masks.append(self.heads[i](features))
                continue
            prior = restride(masks[0], strides[i + 1], strides[i])
            logits = self.heads[i](features * torch.sigmoid(prior))
            masks.insert(0, logits + prior if self.config.residual_masks else logits)
        return masks

    @torch.no_grad()
    def shift(self, amount: float) -> None:
        """Add `amount` to every logit of the final mask."""
        *_, last_bias = self.heads[0].parameters()
        last_bias.add_(amount)
