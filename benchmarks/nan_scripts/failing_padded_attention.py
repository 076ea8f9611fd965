"""A bfloat16 text classifier turns NaN when an empty document leaves nothing to attend to."""

import math

import torch
import torch.nn.functional as F
from torch import nn

PAD, VOCAB, LENGTH = 0, 40, 10


class AttentionPool(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.query = nn.Parameter(torch.randn(dim) * 0.1)
        self.key = nn.Linear(dim, dim)

    def forward(self, x, padding):
        scores = self.key(x) @ self.query / math.sqrt(x.size(-1))
        scores = scores.masked_fill(padding, float("-inf"))
        weights = torch.softmax(scores, dim=-1)  # origin: forward
        return (weights.unsqueeze(-1) * x).sum(dim=1)


class Classifier(nn.Module):
    def __init__(self, dim=16):
        super().__init__()
        self.embed = nn.Embedding(VOCAB, dim, padding_idx=PAD)
        self.pool = AttentionPool(dim)
        self.head = nn.Linear(dim, 2)

    def forward(self, tokens):
        return self.head(self.pool(self.embed(tokens), tokens == PAD))


def make_corpus(count=2560):
    tokens = torch.randint(1, VOCAB, (count, LENGTH))
    lengths = torch.randint(3, LENGTH + 1, (count,))
    lengths[1875] = 0  # this review held only markup
    tokens[torch.arange(LENGTH) >= lengths[:, None]] = PAD
    labels = ((tokens > PAD) & (tokens < 5)).any(dim=1).long()
    return torch.utils.data.TensorDataset(tokens, labels)


def main():
    torch.manual_seed(0)
    loader = torch.utils.data.DataLoader(make_corpus(), batch_size=16)
    model = Classifier().to(torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    for step, (tokens, labels) in enumerate(loader):
        loss = F.cross_entropy(model(tokens).float(), labels)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if step % 20 == 0:
            print(f"step {step:3d}  loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
