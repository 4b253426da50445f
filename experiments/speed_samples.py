"""The criteria over samples and the thesis's CNN, beside PyTorch, baal and scikit-activeml. Needs the `bench` extra."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F
from baal.active.heuristics import BALD
from batchbald_redux.batchbald import get_batchbald_batch
from common import machine, publish, race
from scipy.special import log_softmax
from skactiveml.pool import k_greedy_center

from ital_jax import models, nets, scores, select

M, C = 100, 10
random = np.random.default_rng(0)


def draw(points):
    values = log_softmax(2 * random.normal(size=(M, points, C)), -1).astype(np.float32)
    return jnp.asarray(values), torch.from_numpy(values)


def torch_dial(pool, target, rows=16, samples_last=True):
    a, b = pool.flatten(1), target.flatten(1)
    at, bt, probs = a.T.contiguous(), b.T.contiguous(), b.exp()
    table = []
    for start in range(0, a.shape[1], rows):
        if samples_last:
            best = (at[start : start + rows, None] + bt).max(-1).indices
        else:
            # Max-pooling over the samples, channels last, is PyTorch's only vectorised argmax.
            joint = (a[:, start : start + rows].T[:, :, None] + b).permute(0, 2, 1)[..., None]
            best = F.max_pool2d(joint, (len(a), 1), return_indices=True)[1][..., 0, 0]
        table.append(probs.gather(0, best).view(len(best), -1, C).sum(-1).log().mean(-1))
    return target.amax(0).exp().sum(-1).log().mean() - torch.cat(table).view(-1, C).amax(-1)


def torch_epig(pool, target, tuned=True):
    a, b = pool.exp(), target.exp()
    joint = a.flatten(1).T @ (b.flatten(1) / M)
    terms = joint.clamp_min(1e-30).log_().mul_(joint) if tuned else torch.xlogy(joint, joint)
    joint_entropy = -terms.view(a.shape[1], -1).sum(1) / b.shape[1]
    return torch.special.entr(a.mean(0)).sum(-1) + torch.special.entr(b.mean(0)).sum(-1).mean() - joint_entropy


def torch_bald(pool):
    probs = pool.exp()
    return torch.special.entr(probs.mean(0)).sum(-1) + probs.mul_(pool).mean(0).sum(-1)


class TorchCNN(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = torch.nn.Conv2d(1, 32, 5), torch.nn.Conv2d(32, 64, 5)
        self.hidden, self.out = torch.nn.Linear(1024, 128), torch.nn.Linear(128, C)

    def first(self, x):
        return F.relu(F.max_pool2d(self.conv1(x), 2))

    def rest(self, x, masks):
        def drop(x):
            return x * torch.empty(masks, x.shape[1], *[1] * (x.ndim - 2)).bernoulli_(0.5).mul_(2)

        x = drop(F.relu(F.max_pool2d(self.conv2(drop(x)), 2)))
        return F.log_softmax(self.out(drop(F.relu(self.hidden(x.flatten(1))))), -1)

    @torch.no_grad()
    def samples(self, x, tuned):
        """Masks are shared over the batch. Tuned, the first block is computed once, as in ours."""
        first = self.first(x) if tuned else None
        return torch.stack([self.rest(first if tuned else self.first(x), 1) for _ in range(M)])


def criteria():
    (pool, t_pool), (target, t_target), (large, t_large) = draw(512), draw(100), draw(20_000)
    forms = [partial(torch_dial, t_pool, t_target, rows, last) for rows in (4, 16, 64) for last in (True, False)]
    dial = partial(scores.dial, pool, target)
    yield race("`dial`, N = 512, K = 100", dial, "PyTorch, best of 6 blocked forms", *forms)
    yield race("`top_dial`, n = 16, same", partial(select.top_dial, pool, target, 16), "our `dial`", dial)
    for tuned, peer in ((False, "PyTorch, one matmul"), (True, "the same, tuned in place")):
        yield race(
            "`epig`, same", partial(scores.epig, pool, target), peer, partial(torch_epig, t_pool, t_target, tuned)
        )
    yield race("`bald`, N = 20,000", partial(scores.bald, large), "PyTorch", partial(torch_bald, t_large))
    probs = t_large.exp().permute(1, 2, 0).contiguous().numpy()
    yield race("`bald`, same", partial(scores.bald, large), "baal", partial(BALD().compute_score, probs))
    for form in forms[:2]:
        np.testing.assert_allclose(form(), dial(), atol=2e-3)  # Rounding decides a few near ties.
    np.testing.assert_allclose(torch_epig(t_pool, t_target), scores.epig(pool, target), atol=1e-5)
    np.testing.assert_allclose(torch_bald(t_large), scores.bald(large), atol=1e-5)


def coreset():
    x = random.normal(size=(50_100, 128)).astype(np.float32)
    theirs = partial(k_greedy_center, x, np.where(np.arange(len(x)) < 50_000, np.nan, 0), 100)
    ours = partial(select.coreset, jnp.asarray(x[:50_000]), jnp.asarray(x[50_000:]), 100)
    yield race("`coreset`, 50,000 × 128, n = 100", ours, "scikit-activeml", theirs)
    np.testing.assert_array_equal(ours(), theirs()[0])


def batch_bald():
    pool, theirs = draw(2000)
    theirs = partial(get_batchbald_batch, theirs.transpose(0, 1).contiguous(), 10, 10_000, torch.float32)
    ours = partial(select.batch_bald, jax.random.key(0), pool, 10)
    yield race("`batch_bald`, N = 2,000, n = 10, 10,000 label samples", ours, "batchbald-redux", theirs, repeats=1)


def network():
    x, y = random.normal(size=(612, 28, 28, 1)).astype(np.float32), random.integers(C, size=612)
    key, module, optimizer = jax.random.key(0), nets.mnist_cnn(), models.adam()
    state = nets.init(key, module, optimizer, x)
    net = TorchCNN().to(memory_format=torch.channels_last)
    adam = torch.optim.Adam(net.parameters(), 1e-3, weight_decay=1e-2, fused=True)
    t_x, t_y = torch.from_numpy(x).permute(0, 3, 1, 2), torch.from_numpy(y)

    def our_round():
        trained = nets.train(key, module, optimizer, state, x[:128], y[:128], 100)
        samples = nets.dropout_samples(key, module, trained.variables, x, M)
        return select.top_dial(samples[:, :512], samples[:, 512:], 1)

    def their_round(tuned):
        for _ in range(100):
            rows = torch.randint(128, (64,))
            adam.zero_grad()
            F.nll_loss(net.rest(net.first(t_x[rows]), 64), t_y[rows]).backward()
            adam.step()
        samples = net.samples(t_x, tuned)
        return torch_dial(samples[:, :512], samples[:, 512:], samples_last=False).argmax()

    ours = partial(nets.dropout_samples, key, module, state.variables, x, M)
    for tuned, peer in ((False, "PyTorch"), (True, "PyTorch, first block once")):
        yield race("100 dropout passes, 612 images", ours, peer, partial(net.samples, t_x, tuned))
        yield race("a round: 100 steps of 64, sample, pick", our_round, peer, partial(their_round, tuned))


if __name__ == "__main__":
    publish("speed_samples", [*criteria(), *coreset(), *batch_bald(), *network()], machine())
