"""A multi-task regressor trains properly on a table whose missing inputs and labels are NaN."""

import torch
from torch import nn

FEATURES, ASSAYS = 10, 4


def make_table(count=512):
    x = torch.randn(count, FEATURES)
    y = x @ torch.randn(FEATURES, ASSAYS)
    x[torch.rand_like(x) < 0.05] = float("nan")
    y[torch.rand_like(y) < 0.4] = float("nan")
    return x, y


def standardise_and_impute(x):
    centred = x - x.nanmean(dim=0)
    spread = centred.square().nanmean(dim=0).sqrt()
    return torch.nan_to_num(centred / spread, nan=0.0)


def masked_mse(prediction, target):
    measured = ~target.isnan()
    residual = torch.where(measured, prediction - target, 0.0)
    return residual.square().sum() / measured.sum().clamp(min=1)


def main():
    torch.manual_seed(0)
    x, y = make_table()
    x = standardise_and_impute(x)
    model = nn.Sequential(nn.Linear(FEATURES, 32), nn.SiLU(), nn.Linear(32, ASSAYS))
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    best = torch.tensor(float("inf"))
    for epoch in range(12):
        for rows in torch.randperm(448).split(32):
            loss = masked_mse(model(x[rows]), y[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        with torch.no_grad():
            error = (model(x[448:]) - y[448:]).abs().nanmean()
        best = torch.minimum(best, error)
        print(f"epoch {epoch:2d}  loss {loss.item():.4f}  held out {error:.4f}  best {best:.4f}")


if __name__ == "__main__":
    main()
