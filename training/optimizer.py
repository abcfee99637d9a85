"""Muon for the weight matrices and AdamW for the other parameters."""

import torch
from torch import Tensor, nn

MUON_RATE, ADAM_RATE = 0.012, 3e-3
MOMENTUM = 0.93
WEIGHT_DECAY = 0.03
MAX_GRADIENT_NORM = 2.0


class Optimizer:
    """Muon is Nesterov momentum with updates orthogonalized by Newton-Schulz iteration."""

    def __init__(self, model: nn.Module) -> None:
        self.parameters = list(model.parameters())
        self.groups: dict[torch.Size, list[Tensor]] = {}
        others = []
        for values in self.parameters:
            values.grad = torch.zeros_like(values)
            if values.ndim > 1 and len(values) > 9 and values[0].numel() > 9:
                self.groups.setdefault(values.shape, []).append(values)
            else:
                others.append(values)
        self.momenta = {shape: torch.zeros(len(g), *shape) for shape, g in self.groups.items()}
        self.adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=True)

    @torch.no_grad()
    def step(self, factor: float) -> Tensor:
        """Update at `factor` times the full rate, zero the gradients, and return their norm."""
        norm = nn.utils.clip_grad_norm_(self.parameters, MAX_GRADIENT_NORM)
        self.adam.param_groups[0]["lr"] = ADAM_RATE * factor
        self.adam.found_inf, self.adam.grad_scale = (~norm.isfinite()).float(), None  # skips NaN
        self.adam.step()
        rate = MUON_RATE * factor
        for shape, group in self.groups.items():
            gradient = torch.stack([values.grad for values in group]).nan_to_num(0, 0, 0)
            momentum = self.momenta[shape].lerp_(gradient, 1 - MOMENTUM)
            matrices = gradient.lerp(momentum, MOMENTUM).flatten(2)
            matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-9)
            for _ in range(5):
                gram = matrices @ matrices.mT
                polynomial = gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315)
                matrices = matrices.baddbmm(polynomial, matrices, beta=3.4445)
            torch._foreach_mul_(group, 1 - WEIGHT_DECAY * rate)
            torch._foreach_sub_(group, list(matrices.view(-1, *shape)), alpha=rate)
        torch._foreach_zero_([values.grad for values in self.parameters])
        return norm
