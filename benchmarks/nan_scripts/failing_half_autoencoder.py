"""A float16 autoencoder's summed loss overflows as a curriculum makes its batches larger."""

import torch
from torch import nn

BANDS = 48


class Autoencoder(nn.Module):
    def __init__(self, code=6):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(BANDS, 24), nn.Tanh(), nn.Linear(24, code))
        self.decoder = nn.Linear(code, BANDS)

    def forward(self, x):
        return self.decoder(self.encoder(x))


def sample_frames(basis, count):
    clean = torch.randn(count, len(basis)) @ basis
    return (clean + 3 * torch.randn(count, BANDS)).half()


def reconstruction_loss(output, target):
    squared = (output - target).square()
    total = squared.sum()  # origin: forward
    return total / len(target)


def main():
    torch.manual_seed(0)
    basis = torch.randn(4, BANDS)
    model = Autoencoder().half()
    optimizer = torch.optim.SGD(model.parameters(), lr=3e-3)
    for step in range(200):
        batch_size = 32 * 2 ** (step // 50)
        frames = sample_frames(basis, batch_size)
        loss = reconstruction_loss(model(frames), frames)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 20 == 0:
            print(f"step {step:3d}  batch {batch_size:3d}  loss {loss.item():.1f}")


if __name__ == "__main__":
    main()
