"""Our networks in PyTorch. Masks are shared over the batch, and what precedes the first dropout is computed once."""

import torch
import torch.nn.functional as F

from experiments.speed.peers import DEVICE


def _drop(x, masks):
    return x * torch.empty(masks, x.shape[1], *[1] * (x.ndim - 2)).bernoulli_(0.5).mul_(2)


class Network(torch.nn.Module):
    @torch.no_grad()
    def samples(self, x, count, rows):
        def block(x):
            first = self.first(x)
            return torch.stack([self.rest(first, 1) for _ in range(count)])

        return torch.cat([block(part) for part in x.split(rows)], 1)

    def fit(self, x, y, steps, batch):
        adam = torch.optim.Adam(self.parameters(), 1e-3, weight_decay=1e-2, fused=True)
        for _ in range(steps):
            rows = torch.randint(len(x), (batch,))
            adam.zero_grad()
            loss = F.nll_loss(self.rest(self.first(x[rows]), batch), y[rows])
            loss.backward()
            adam.step()
        return loss


class MLP(Network):
    def __init__(self, features, classes):
        super().__init__()
        self.one, self.two, self.out = (
            torch.nn.Linear(*sizes) for sizes in ((features, 128), (128, 128), (128, classes))
        )

    def first(self, x):
        return F.relu(self.one(x))

    def rest(self, x, masks):
        return F.log_softmax(self.out(_drop(F.relu(self.two(_drop(x, masks))), masks)), -1)


class CNN(Network):
    def __init__(self, classes):
        super().__init__()
        self.conv1, self.conv2 = torch.nn.Conv2d(1, 32, 5), torch.nn.Conv2d(32, 64, 5)
        self.hidden, self.out = torch.nn.Linear(1024, 128), torch.nn.Linear(128, classes)
        self.to(DEVICE, memory_format=torch.channels_last)

    def first(self, x):
        return F.relu(F.max_pool2d(self.conv1(x.permute(0, 3, 1, 2)), 2))

    def rest(self, x, masks):
        x = _drop(F.relu(F.max_pool2d(self.conv2(_drop(x, masks)), 2)), masks)
        return F.log_softmax(self.out(_drop(F.relu(self.hidden(x.flatten(1))), masks)), -1)
