"""A compiled focal loss with gamma below one gives NaN gradients once a prediction is certain."""

import torch
import torch.nn.functional as F
from torch import nn

FEATURES, CLASSES = 16, 5


class Classifier(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.hidden = nn.Linear(FEATURES, width)
        self.head = nn.Linear(width, CLASSES)

    def forward(self, x):
        return self.head(F.relu(self.hidden(x)))


def focal_loss(logits, labels, gamma=0.5):
    nll = F.cross_entropy(logits, labels, reduction="none")
    doubt = 1 - torch.exp(-nll)
    weight = doubt**gamma  # origin: backward
    return (weight * nll).mean()


@torch.compile(backend="aot_eager")
def compute_loss(model, x, labels):
    return focal_loss(model(x), labels)


def sample_batch(centres, size=32):
    labels = torch.randint(CLASSES, (size,))
    return centres[labels] + torch.randn(size, FEATURES), labels


def main():
    torch.manual_seed(0)
    centres = 1.5 * torch.randn(CLASSES, FEATURES)
    model = Classifier()
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-2)
    for step in range(60):
        loss = compute_loss(model, *sample_batch(centres))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 5 == 0:
            print(f"step {step:3d}  loss {loss.item():.5f}")


if __name__ == "__main__":
    main()
