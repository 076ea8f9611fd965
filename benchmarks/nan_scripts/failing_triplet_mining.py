"""A metric learner gets NaN gradients when a batch pairs an item with an exact copy of itself."""

import torch
import torch.nn.functional as F
from torch import nn


class Encoder(nn.Module):
    def __init__(self, features=24, width=48, dim=8):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(features, width), nn.GELU(), nn.Linear(width, dim))

    def forward(self, x):
        return F.normalize(self.net(x), dim=-1)


def make_pairs(count=3200, features=24):
    listings = torch.randn(count, features)
    relistings = listings + 0.4 * torch.randn(count, features)
    relistings[2203] = listings[2203]  # one seller reposted without edits
    return listings, relistings


def pairwise_distances(a, b):
    squared = (a[:, None] - b[None]).pow(2).sum(-1)
    return squared.sqrt()  # origin: backward


def hard_triplet_loss(anchors, positives, margin=0.5):
    distances = pairwise_distances(anchors, positives)
    same = torch.eye(len(anchors), dtype=torch.bool)
    hardest = distances.masked_fill(same, float("inf")).min(dim=1).values
    return F.relu(distances.diagonal() - hardest + margin).mean()


def main():
    torch.manual_seed(0)
    listings, relistings = make_pairs()
    encoder = Encoder()
    optimizer = torch.optim.Adam(encoder.parameters(), lr=3e-3)
    for step, (a, b) in enumerate(zip(listings.split(16), relistings.split(16), strict=True)):
        loss = hard_triplet_loss(encoder(a), encoder(b))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 20 == 0:
            print(f"step {step:3d}  loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
