import pytest
import torch

from mscfe_core.training.soap import TURN_EVERY, Soap

BETAS = (0.9, 0.99)


def descend(kind, start, loss, steps, rate, weight_decay=0.0):
    weights = start.clone().requires_grad_()
    optimizer = kind([{"params": [weights], "lr": rate, "weight_decay": weight_decay}], betas=BETAS)
    for _ in range(steps):
        optimizer.zero_grad()
        loss(weights).backward()
        optimizer.step()
    return weights.detach()


@pytest.mark.parametrize("shape", [(), (7,), (1, 3, 2, 2)])
def test_a_vector_takes_the_steps_of_adamw(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ends = [descend(kind, start, lambda w: w.cos().sum(), 20, 0.05, 0.1) for kind in (Soap, torch.optim.AdamW)]
    torch.testing.assert_close(*ends)


@pytest.mark.parametrize("seed", range(3))
def test_correlated_inputs_slow_it_less_than_adamw(seed):
    torch.manual_seed(seed)
    inputs = torch.linalg.qr(torch.randn(24, 24)).Q * torch.logspace(0, -1.5, 24)
    goal = torch.randn(12, 24)

    def loss(weights):
        return ((weights - goal) @ inputs @ torch.randn(24, 16)).square().sum()

    soap, adamw = (descend(kind, torch.zeros(12, 24), loss, 300, 0.1) for kind in (Soap, torch.optim.AdamW))
    assert (soap - goal).norm() < 0.8 * (adamw - goal).norm()


def test_a_kernel_without_gradient_stays_as_it_is():
    start = torch.ones(4, 3, 3, 3).contiguous(memory_format=torch.channels_last)
    assert torch.equal(descend(Soap, start, lambda w: 0 * w.sum(), TURN_EVERY + 1, 0.1), start)
