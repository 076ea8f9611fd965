"""A hand-written RMSprop ruins float16 weights at once, because its denominator rounds to zero."""

import torch
import torch.nn.functional as F
from torch import nn


class RMSprop(torch.optim.Optimizer):
    def __init__(self, params, lr=1e-3, decay=0.99, eps=1e-8):
        super().__init__(params, {"lr": lr, "decay": decay, "eps": eps})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in group["params"]:
                state = self.state[p]
                if not state:
                    state["mean_square"] = torch.zeros_like(p)
                mean_square = state["mean_square"]
                mean_square.lerp_(p.grad.square(), 1 - group["decay"])
                denominator = mean_square.sqrt().add_(group["eps"])
                p.addcdiv_(p.grad, denominator, value=-group["lr"])  # origin: forward


def make_data(count=640, features=12, classes=4):
    centres = 2 * torch.randn(classes, features)
    labels = torch.randint(classes, (count,))
    return centres[labels] + torch.randn(count, features), labels


def main():
    torch.manual_seed(0)
    inputs, labels = make_data()
    model = nn.Sequential(nn.Linear(12, 32), nn.ReLU(), nn.Linear(32, 4)).half()
    optimizer = RMSprop(model.parameters())
    for step, (x, y) in enumerate(zip(inputs.split(32), labels.split(32), strict=True)):
        loss = F.cross_entropy(model(x.half()).float(), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 4 == 0:
            print(f"step {step:2d}  loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
