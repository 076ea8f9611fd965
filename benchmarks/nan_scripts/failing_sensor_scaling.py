"""A regressor with missing labels turns NaN when it standardises a window with a stuck sensor."""

import torch
import torch.nn.functional as F
from torch import nn

SENSORS, WINDOW = 6, 32


def read_windows(count):
    mixing = torch.randn(SENSORS)
    for index in range(count):
        signal = torch.randn(WINDOW, SENSORS)
        readings = 20 + 3 * signal
        if 45 <= index < 48:
            readings[:, 2] = 32.0  # the probe sits at the top of its range
        quality = signal @ mixing
        quality[torch.rand(WINDOW) < 0.25] = float("nan")  # not sampled by the lab
        yield readings, quality


def standardise(readings):
    centred = readings - readings.mean(dim=0)
    spread = readings.std(dim=0)
    return centred / spread  # origin: forward


class SoftSensor(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.hidden = nn.Linear(SENSORS, width)
        self.out = nn.Linear(width, 1)

    def forward(self, x):
        return self.out(torch.tanh(self.hidden(x))).squeeze(-1)


def observed_loss(prediction, target):
    observed = ~target.isnan()
    return F.smooth_l1_loss(prediction[observed], target[observed])


def main():
    torch.manual_seed(0)
    model = SoftSensor()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    for step, (readings, quality) in enumerate(read_windows(80)):
        loss = observed_loss(model(standardise(readings)), quality)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 10 == 0:
            print(f"window {step:2d}  loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
