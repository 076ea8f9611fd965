"""Trains a small transformer. With --mask, a sparse mask drops some sequences from the loss.

The mask is broadcast, which torch gets wrong: only the first position of each sequence counts.

difffuzz audit examples/train_transformer.py --mask
"""

import argparse

import torch
import torch.nn.functional as F
from torch import nn

WORDS, WIDTH, LENGTH, BATCH = 50, 32, 16, 8

parser = argparse.ArgumentParser()
parser.add_argument("--mask", action="store_true")
parser.add_argument("--steps", type=int, default=200)
options = parser.parse_args()

torch.manual_seed(0)
layer = nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, batch_first=True)
model = nn.Sequential(
    nn.Embedding(WORDS, WIDTH), nn.TransformerEncoder(layer, 2), nn.Linear(WIDTH, WORDS)
)
optimiser = torch.optim.Adam(model.parameters(), 1e-3)
kept = (torch.arange(BATCH) % 4 > 0).float().reshape(BATCH, 1).to_sparse()

for _ in range(options.steps):
    tokens = torch.randint(WORDS, (BATCH, LENGTH))
    weights = torch.ones(BATCH, LENGTH)
    if options.mask:
        weights = (kept * weights).to_dense()
    losses = F.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten(), reduction="none")
    loss = (losses * weights.flatten()).mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

with torch.no_grad():
    print(loss.item(), model.eval()(tokens).sum().item(), torch.rand(()).item())
