"""SOAP (Vyas et al., 2024): AdamW, run on each weight matrix in the eigenbasis of its gradients.

A transformer's gradients crowd into a few directions, which cap AdamW's learning rate while the rest hardly move.
In the eigenbasis every direction gets a step of its own size.
"""

from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

MAX_SIDES = {"outputs": 512, "inputs": 2048}  # longer sides are not worth their cost, and keep their own basis
GATHER_EVERY = 2  # steps
TURN_EVERY = 50
GATHER_DECAY = 0.98
EPSILON = 1e-8

State = dict[str, Tensor]


class Soap(torch.optim.Optimizer):
    """Both moments are kept in the eigenbasis. A vector has none, and takes plain AdamW steps."""

    def __init__(self, parameters: ParamsT, betas: tuple[float, float]) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": 0.0, "betas": betas})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    update = _update(self.state[parameter], parameter.grad, *group["betas"])
                    parameter.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])


def _update(state: State, gradient: Tensor, first_decay: float, second_decay: float) -> Tensor:
    matrix = gradient.reshape(len(gradient) if gradient.ndim else 1, -1)
    if not state:
        state |= _start(matrix)
    step = int(state["step"].add_(1))
    mean, square = state["mean"], state["square"]
    turned = _into_basis(matrix, state)
    mean.lerp_(turned, 1 - first_decay)
    square.lerp_(turned.square(), 1 - second_decay)
    spread = square.sqrt().add_(EPSILON).mul_((1 - first_decay**step) / (1 - second_decay**step) ** 0.5)
    update = _out_of_basis(mean / spread, state)

    for side, rows in (("outputs", matrix), ("inputs", matrix.T)):
        if side in state and step % GATHER_EVERY == 0:
            state[side].addmm_(rows, rows.T, beta=GATHER_DECAY)
    # The first estimates of the basis improve quickly.
    if step % TURN_EVERY == 0 or (GATHER_EVERY <= step < TURN_EVERY and step.bit_count() == 1):
        _turn(state)
    return update.reshape(gradient.shape)


def _start(matrix: Tensor) -> State:
    state = {"step": torch.zeros(()), **{name: matrix.new_zeros(matrix.shape) for name in ("mean", "square")}}
    for (side, longest), length in zip(MAX_SIDES.items(), matrix.shape, strict=True):
        if min(matrix.shape) > 1 and length <= longest:
            state[side] = matrix.new_zeros(length, length)
            state[f"{side}_basis"] = torch.eye(length, device=matrix.device)
    return state


def _into_basis(matrix: Tensor, state: State) -> Tensor:
    matrix = state["outputs_basis"].T @ matrix if "outputs" in state else matrix
    return matrix @ state["inputs_basis"] if "inputs" in state else matrix


def _out_of_basis(matrix: Tensor, state: State) -> Tensor:
    matrix = state["outputs_basis"] @ matrix if "outputs" in state else matrix
    return matrix @ state["inputs_basis"].T if "inputs" in state else matrix


def _turn(state: State) -> None:
    """Take the eigenvectors of the gathered covariances as the new bases, and carry both moments over."""
    for axis, side in enumerate(MAX_SIDES):
        if side in state:
            covariance = state[side]
            scale = covariance.diagonal().mean().clamp(min=1e-30)
            # The ridge keeps the solver converging when most eigenvalues are zero.
            _, basis = torch.linalg.eigh(covariance / scale + 1e-4 * torch.eye(len(covariance), device=scale.device))
            change = basis.T @ state[f"{side}_basis"]
            state[f"{side}_basis"] = basis.contiguous()
            for name, weights in (("mean", change), ("square", change.square())):
                state[name] = state[name] @ weights.T if axis else weights @ state[name]
