"""What `test_parallel.py` runs in processes with several devices. The last line printed is the result."""

import json
import sys
from dataclasses import replace

import jax
import numpy as np
from oracles import samples

POOL, TARGET = samples(0, 6, 200, 5), samples(1, 6, 11, 5)


def devices():
    from ital_jax import Learner, criteria, gp, loop, parallel, scores

    random = np.random.default_rng(0)
    x = random.normal(size=(203, 3)).astype(np.float32)
    y, posterior = (x[:, 0] > 0) + 1 * (x[:, 1] > 1), gp.fit(gp.rbf(), x[:9], x[:9, 0] > 0)
    epig = parallel.shard(scores.epig)
    found = {
        "epig": epig(POOL[:, :197], TARGET),
        "few": epig(POOL[:, :3], TARGET),
        "gradient": jax.jit(jax.grad(lambda target: epig(POOL[:, :197], target).mean()))(TARGET),
        "ual": parallel.shard(gp.ual, 1, axis=0)(posterior, x, x[:5]),
        "top": parallel.top(scores.dial, POOL[:, :199], 5, TARGET, reduction="mean").rows,
    }
    used = {"shard": len(epig(POOL, TARGET).devices())}
    cases = [(None, "ual", 3), ("mlp", "dial", 1), ("mlp", "bald", 2), ("gp", "ual", 1), ("linear", "V", 1)]
    for model, criterion, n in [*cases, ("mlp", lambda pool, target: np.asarray(pool).std(0).max(1), 1)]:
        learner = Learner(x, x[:7] + 0.5, model=model, criterion=criterion)
        learner.tell(range(12), y[:12])
        found[f"{len(found)} {model}"] = learner.ask(n)
        if model in ("mlp", "gp"):
            posterior = replace(learner.posterior, codes=None)  # Putting the classes in order gathers the result.
            used[model] = len(posterior.log_probs(x[:200]).devices())

    def spread(round, points):
        used["own criterion"] = max(jax.sharding.get_abstract_mesh().size, 1)
        return round.samples(points)[..., 0].std(0)

    learner = Learner(x, model="linear", criterion=criteria.Criterion(spread))
    learner.tell(range(12), y[:12])
    found["own criterion"] = learner.ask()
    rows = loop.run_seeds(jax.random.split(jax.random.key(0), 8), "linear", "V", x, None, x[:, 0], 4, candidates=9).rows
    found["seeds"], used["seeds"] = rows, len(rows.devices())
    return {name: np.asarray(value).tolist() for name, value in found.items()} | {"used": used}


def hosts(address, host):
    host = int(host)
    jax.distributed.initialize(address, 2, host, coordinator_bind_address=address)
    from jax.experimental import multihost_utils

    from ital_jax import parallel, scores

    def best(score, cut):
        return parallel.across_hosts(parallel.top(score, np.split(POOL, [cut], 1)[host], 8, TARGET), 8).rows.tolist()

    layout = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "candidates"), jax.P(None, "candidates"))
    whole = jax.make_array_from_process_local_data(layout, np.split(POOL, 2, 1)[host])
    values = parallel.shard(scores.epig, devices=jax.devices())(whole, TARGET)
    epig = multihost_utils.process_allgather(values, tiled=True).tolist()
    return {"rows": best(scores.dial, 77), "lopsided": best(scores.epig, 3), "epig": epig}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
