"""Posterior matching's rate: by quantile, under a wrong channel (Remark 5), in information (Theorems 4 to 6)."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import rel_entr

from experiments.common import figure, publish, save, spread
from ital_jax import channels, separators
from ital_jax.separators import Threshold, binary_channel

LABELS, TRIALS = 120, 400


def best_level(transition):
    return channels.capacity(transition)[1][1]


@jax.jit
def trials(seed, true, assumed, level):
    """The error and I(θ; Y | X) after each number of labels from 0, in each trial."""

    def trial(draws):
        def step(threshold, chance):
            posterior = threshold.posterior(assumed)
            x = posterior.quantile(level)
            y = chance < true[(x > draws[0]).astype(int), 1]
            return threshold.update(x, y.astype(int)), (abs(posterior.quantile(0.5) - draws[0]), posterior)

        errors, posteriors = jax.lax.scan(step, Threshold.empty(LABELS + 1), draws[1:])[1]
        return errors, jax.vmap(lambda one: one.information(true))(jax.tree.map(lambda x: x[:41:4], posteriors))

    return jax.lax.map(trial, jax.random.uniform(jax.random.key(seed), (TRIALS, LABELS + 2)), batch_size=50)


def rates():
    for true, assumed, rule in [
        ((0.45, 0.02), (0.45, 0.02), "capacity"),
        ((0.45, 0.02), (0.45, 0.02), "thesis"),
        ((0.2, 0.2), (0.2, 0.2), "capacity"),
        ((0.2, 0.2), (0.3, 0.3), "capacity"),
        ((0.2, 0.2), (0.1, 0.1), "capacity"),
    ]:
        w, model = binary_channel(*true), binary_channel(*assumed)
        level = best_level(model) if rule == "capacity" else separators.thesis_level(model)
        medians = np.array([np.median(trials(seed, w, model, level)[0], 0) for seed in range(5)])
        prior = np.array([1 - level, level])
        penalty = (prior @ rel_entr(w, model).sum(1) - rel_entr(prior @ w, prior @ model).sum()) / np.log(2)
        yield {
            "p, q": true,
            "assumed": assumed,
            "quantile": rule,
            "exponent": spread(np.log2(medians[:, 20] / medians[:, 120]) / 100),
            "theory": f"{channels.information(w, prior) - penalty:.3f}",
        }


def minimax_information(transition, depth):
    """Theorem 5: under the worst prior over 256 thresholds, given posterior matching's whole tree of queries."""
    thresholds, level = (jnp.arange(256) + 0.5) / 256, best_level(transition)
    nodes, training = jax.vmap(lambda: Threshold.empty(depth), axis_size=1)(), jnp.zeros((256, 1))
    target = separators.barrier_samples(thresholds, jnp.arange(256) / 256, transition)

    @jax.jit
    def grow(nodes, training):
        x = jax.vmap(lambda node: node.posterior(transition).quantile(level))(nodes)
        children = jax.vmap(lambda node, x: jax.vmap(node.update, (None, 0))(x, jnp.arange(2)))(nodes, x)
        training = training[:, :, None] + separators.barrier_samples(thresholds, x, transition)
        return jax.tree.map(lambda leaf: leaf.reshape(-1, depth), children), training.reshape(256, -1)

    for _ in range(depth):
        nodes, training = grow(nodes, training)
    return channels.minimax_regret(training.astype(jnp.float32), target.astype(jnp.float32)).value


def halfspace_information(transition, dim, labels, key):
    """Theorem 6. Along the normal, a Gaussian test point meets a threshold, whose law comes from posterior draws."""
    start_key, play_key, draw_key, test_key = jax.random.split(key, 4)
    normal = jnp.eye(dim)[0]
    search = separators.play(play_key, separators.start(start_key, dim, labels, transition), normal, transition, labels)
    normals = jax.vmap(search.draw)(jax.random.split(draw_key, 200))
    crossings = -(jax.random.normal(test_key, (50, dim - 1)) @ normals[:, 1:].T) / normals[:, 0]
    edges = jnp.sort(jax.scipy.special.ndtr(crossings), 1)
    return jax.vmap(lambda row: separators.Steps(row, jnp.linspace(0, 1, 200)).information(transition))(edges).mean()


def decay():
    transition, axes = binary_channel(0.1, 0.02), figure(3)
    bits, labels = channels.capacity(transition)[0], np.arange(0, 41, 4)
    single = np.asarray(trials(0, transition, transition, best_level(transition))[1])
    depths, budgets, keys = (
        np.array([1, 3, 5, 7]),
        np.array([40, 80, 120, 160]),
        jax.random.split(jax.random.key(0), 100),
    )
    several = np.array(
        [jax.lax.map(lambda key, n=int(n): halfspace_information(transition, 5, n, key), keys) for n in budgets]
    ).T
    panels = [
        ("Theorem 4: one threshold", labels, 1, {"median": np.median(single, 0), "mean": single.mean(0)}),
        ("Theorem 5: the worst prior", depths, 1, {"mean": [minimax_information(transition, int(n)) for n in depths]}),
        ("Theorem 6: 4 angles, default rule", budgets, 4, {"median": np.median(several, 0), "mean": several.mean(0)}),
    ]
    for panel, (title, n, angles, lines) in zip(axes, panels, strict=True):
        for name, values in lines.items():
            panel.semilogy(n, values, "o-", label=name)
            exponent = -np.polyfit(n, np.log2(np.float64(values)), 1)[0] * angles
            yield {"claim": title, "over trials": name, "exponent": f"{exponent:.2f}", "capacity": f"{bits:.2f}"}
        panel.plot(n, values[0] * 2 ** (-(n - n[0]) * bits / angles), "k--", label="capacity")
        panel.set(title=title, xlabel="labels", ylabel="I(θ; Y | X, training), nats")
        panel.legend()
    save("theorems_4-6", axes)


if __name__ == "__main__":
    with jax.enable_x64():
        note = f"Bits a label in the median error, 20 to 120 labels: mean ± s.e. of 5 seeds, {TRIALS} trials each."
        publish("thresholds", list(rates()), note)
        publish(
            "information_decay", list(decay()), "Bits a label for each angle, fitted to the curves; p = 0.1, q = 0.02."
        )
