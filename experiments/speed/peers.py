"""The criteria over samples in PyTorch and NumPy, as fast as we could write them. `rows` is the size of a block."""

import numpy as np
import torch
import torch.nn.functional as F

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.set_default_device(DEVICE)
torch.set_flush_denormal(True)  # As XLA does. Peaked posteriors would slow PyTorch down otherwise.


def tensor(x):
    return torch.tensor(np.asarray(x))


def _blocks(pool, rows):
    return pool.split(max(rows // pool.shape[2], 1), 1)


def _entropy(probs):
    return -(probs * probs.clamp_min(1e-30).log()).sum(-1)


def entropy(pool, rows):
    return torch.cat([_entropy(block.exp().mean(0)) for block in _blocks(pool, rows)])


def bald(pool, rows):
    def score(block):
        probs = block.exp()
        return _entropy(probs.mean(0)) + (probs * block if pool.requires_grad else probs.mul_(block)).mean(0).sum(-1)

    return torch.cat([score(block) for block in _blocks(pool, rows)])


def pnml_regret(samples, rows):
    return torch.cat([block.amax(0).exp().sum(-1).log() for block in _blocks(samples, rows)])


def epig(pool, target, rows, weights=None):
    """One matrix product for each block, as in the EPIG authors' code, and then in place."""
    b = target.exp() / len(target) if weights is None else target.exp() * weights[:, None, None]

    def score(block):
        a = block.exp()
        joint = a.flatten(1).T @ b.flatten(1)
        terms = (
            joint * joint.clamp_min(1e-30).log() if joint.requires_grad else joint.clamp_min(1e-30).log_().mul_(joint)
        )
        mean = a.mean(0) if weights is None else torch.tensordot(weights, a, 1)
        return _entropy(mean) + terms.view(a.shape[1], -1).sum(1) / b.shape[1]

    return torch.cat([score(block) for block in _blocks(pool, rows)]) + _entropy(b.sum(0)).mean()


def numpy_epig(pool, target, rows):
    """The same on NumPy's BLAS, which is the faster on some processors."""
    b = np.exp(target.cpu().numpy())
    columns = b.reshape(len(b), -1) / len(b)

    def xlogx(p):
        return (p * np.log(np.maximum(p, 1e-30))).sum(-1)

    def score(block):
        a = np.exp(block.cpu().numpy())
        joint = a.reshape(len(a), -1).T @ columns
        terms = np.einsum("ij,ij->i", joint, np.log(joint + np.float32(1e-30)))
        return terms.reshape(a.shape[1:]).sum(1) / b.shape[1] - xlogx(a.mean(0))

    return np.concatenate([score(block) for block in _blocks(pool, rows)]) - xlogx(b.mean(0)).mean()


def regrets(a, target, rows, pooled):
    """Algorithm 3's table, for the answers whose log-likelihoods are the columns of `a`."""
    b = target.flatten(1)
    across, probs, table = b.detach().T.contiguous(), b.exp(), []
    for block in a.detach().T.contiguous().split(rows):
        if pooled:  # Max-pooling over the samples, channels last, is PyTorch's only vectorised argmax.
            joint = (block[:, :, None] + b.detach()).permute(0, 2, 1)[..., None]
            best = F.max_pool2d(joint, (len(a), 1), return_indices=True)[1][..., 0, 0]
        else:
            best = (block[:, None] + across).max(-1).indices
        table.append(probs.gather(0, best).view(len(best), -1, target.shape[2]).sum(-1).log().mean(-1))
    return torch.cat(table)


def dial(pool, target, rows, pooled=False):
    table = regrets(pool.flatten(1), target, rows, pooled).view(pool.shape[1:])
    return target.amax(0).exp().sum(-1).log().mean() - table.amax(-1)


def dial_gradient(pool, target, rows):
    """The gradient in the target, summed over parts of the pool. One graph for all of it can exhaust the memory."""
    parts = pool.split(max(64 * rows // pool.shape[2], 1), 1)
    return sum(gradient(dial, 1)(part, target, rows=rows) for part in parts)


def soft_dial(pool, target, beta, rows):
    """Two matrix products, with no guard against their underflow."""

    def power(log_p):
        return (beta * (log_p - log_p.detach().amax(0))).exp().flatten(1)

    b = power(target)
    weighted = b * target.exp().flatten(1)

    def regret(a):
        return ((a.T @ weighted) / (a.T @ b)).view(a.shape[1], *target.shape[1:]).sum(-1).log().mean(-1)

    table = torch.cat([regret(power(block)) for block in _blocks(pool, rows)]).view(pool.shape[1:])
    return regret(torch.ones(len(pool), 1)) - ((beta * table).softmax(-1) * table).sum(-1)


def batch_bald(pool, n, labellings):
    """Greedy BatchBALD by one matrix product for each block, which is far faster than batchbald-redux."""
    probs, joint, picks = pool.exp(), torch.ones(1, len(pool)), []
    noise = _entropy(probs).mean(0)
    for _ in range(n):
        chances = joint.mean(1)
        if len(joint) > labellings:
            joint = joint[torch.multinomial(chances, labellings, replacement=True)]
            joint = joint / joint.mean(1, keepdim=True) / labellings
        weights, terms = joint / len(pool), []
        for block in _blocks(probs, 2**20 // len(joint)):
            both = weights @ block.flatten(1)
            terms.append(both.clamp_min(1e-30).log_().mul_(both).sum(0).view(block.shape[1:]).sum(1))
        gains = -torch.cat(terms) - noise
        gains[picks] = -torch.inf
        picks.append(int(gains.argmax()))
        joint = (joint[:, None] * probs[:, picks[-1]].T).flatten(0, 1)
    return torch.tensor(picks)


def _greedy(pool, n, gains, prune):
    """`gains` and `prune` take the log-likelihoods of the labellings of the picks so far."""
    so_far, picks = torch.zeros(1, len(pool)), []
    while True:
        values = gains(so_far)
        values[picks] = -torch.inf
        picks.append(int(values.argmax()))
        if len(picks) == n:
            return torch.tensor(picks)
        so_far = prune((so_far[:, None] + pool[:, picks[-1]].T).flatten(0, 1))


def batch_epig(pool, target, n, labellings, rows):
    def gains(so_far):
        chances = so_far.logsumexp(1).softmax(0)
        return sum(
            chance * epig(pool, target, rows, one.softmax(0)) for chance, one in zip(chances, so_far, strict=True)
        )

    def resample(so_far):
        if len(so_far) <= labellings:
            return so_far
        return so_far[torch.multinomial(so_far.logsumexp(1).softmax(0), labellings, True)].log_softmax(1)

    return _greedy(pool, n, gains, resample)


def batch_dial(pool, target, n, labellings, rows):
    def gains(so_far):
        tables = torch.stack([regrets(pool.flatten(1) + one[:, None], target, rows, True) for one in so_far])
        return -tables.amax(0).view(pool.shape[1:]).amax(1)

    def keep_worst(so_far):
        return so_far[regrets(so_far.T, target, rows, True).topk(min(labellings, len(so_far))).indices]

    return _greedy(pool, n, gains, keep_worst)


def gaussian_epig(pool, target, rows):
    def standardized(samples):
        centred = samples[..., 0] - samples[..., 0].mean(0)
        return centred * (len(samples) * (centred.square().mean(0) + samples[..., 1].mean(0))).rsqrt()

    u = standardized(target)
    return torch.cat([(u.T @ standardized(x)).square_().neg_().log1p_().mean(0) / -2 for x in _blocks(pool, rows)])


def gradient(score, argument):
    """The gradient of the sum of `score` in one of its arguments."""

    def function(*arguments, **options):
        arguments = [x.detach().requires_grad_() if i == argument else x for i, x in enumerate(arguments)]
        return torch.autograd.grad(score(*arguments, **options).sum(), arguments[argument])[0]

    return function
