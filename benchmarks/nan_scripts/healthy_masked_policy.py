"""A policy learns properly while the log of a zero-one mask rules out its illegal actions."""

import torch
from torch import nn
from torch.distributions import Categorical

FEATURES, ACTIONS = 8, 6


class Policy(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(FEATURES, width), nn.Tanh(), nn.Linear(width, ACTIONS))

    def forward(self, state, legal):
        return Categorical(logits=self.net(state) + legal.log())


def observe(count=64):
    legal = (torch.rand(count, ACTIONS) < 0.6).float()
    legal[:, 0] = 1.0  # passing is always allowed
    return torch.randn(count, FEATURES), legal


def main():
    torch.manual_seed(0)
    payoffs = torch.randn(FEATURES, ACTIONS)
    policy = Policy()
    optimizer = torch.optim.Adam(policy.parameters(), lr=1e-2)
    for step in range(150):
        state, legal = observe()
        choice = policy(state, legal)
        action = choice.sample()
        reward = (state @ payoffs).gather(1, action[:, None]).squeeze(1)
        advantage = reward - reward.mean()
        loss = -(advantage * choice.log_prob(action)).mean() - 0.05 * choice.entropy().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 20 == 0:
            print(f"step {step:3d}  loss {loss.item():.4f}  reward {reward.mean():.3f}")


if __name__ == "__main__":
    main()
