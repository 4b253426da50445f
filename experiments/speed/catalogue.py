"""One call of every public pure function, on `n` candidates. The tests lower them, and the grid times them."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import log_softmax

from ital_jax import baselines, channels, features, gp, linear, models, nets, scores, select, separators, trees

KEY = jax.random.key(0)


def calls(n: int, made: Callable = lambda function, *arguments: function(*arguments)) -> dict[str, partial]:
    """Calls by name. Their positional arguments are the traced ones. `made` builds those that are fitted."""
    random = np.random.default_rng(n)

    def normal(*shape):
        return jnp.asarray(random.normal(size=shape).astype(np.float32))

    def samples(points, classes=10):
        return jnp.asarray(log_softmax(2 * normal(40, points, classes), -1))

    pool, target = samples(n), samples(30)
    x, u, labelled, y = normal(n, 12), normal(30, 12), normal(48, 12), jnp.arange(48) % 3
    kernel, binary, channel = gp.rbf(3.0, 5.0), y > 0, jnp.array([[0.9, 0.1], [0.2, 0.8]], jnp.float32)
    posterior, several = (
        made(gp.fit, kernel, labelled, binary),
        made(lambda: gp.one_vs_rest.fit(kernel, labelled, y, 3)),
    )
    numbers = made(gp.regression.fit, kernel, labelled, labelled[:, 0], 0.1)
    draws = gp.bayes.Draws(kernel, labelled, y >= 0, normal(100, 2), normal(100, 48))
    regression, prior, training = (
        made(linear.fit, labelled, normal(48)),
        jnp.full(40, 1 / 40, jnp.float32),
        samples(3, 2),
    )
    outcomes, search = made(channels.labellings, training), made(lambda: separators.start(KEY, 12, 240, channel))
    cnn, optimizer, images = nets.mnist_cnn(), models.adam(), normal(n // 32 + 1, 28, 28, 1)
    state = made(lambda: nets.init(KEY, cnn, optimizer, images))
    members = made(lambda state: jax.tree.map(lambda leaf: jnp.stack([leaf, leaf]), state.variables), state)
    nodes, batch = jnp.eye(64, dtype=jnp.float32), (images, jnp.arange(len(images)) % 10)

    manifold, everything = gp.manifold, jnp.ones(n, bool)

    def placed(points):
        """Points as the default model sees them."""
        nearest, size = jnp.int32(random.integers(64, size=(len(points), 7))), len(points)
        places = manifold.Places(points, nearest, jnp.full((size, 7), 0.37, jnp.float32), jnp.ones(size, jnp.float32))
        return manifold.Points(places, points, points)

    layout, targets = manifold.Layout(jnp.arange(12, dtype=jnp.int32), jnp.ones(12, jnp.float32)), labelled[:, :3]
    told, tuning = (placed(labelled), targets, y >= 0), jax.tree.map(np.float32, manifold.Tuning())
    at_labels = manifold.anchor(nodes, told[0].places)
    hyper, anchors = (
        made(manifold.learn, at_labels, layout, *told, 1, tuning),
        made(manifold.anchor, nodes, placed(u).places),
    )
    graph, relevance = (
        made(manifold.fit, at_labels, hyper, *told)[0],
        made(manifold.fit_relevance, nodes, told[0].places, binary, y >= 0, y == 0),
    )
    references = manifold.References(manifold.Fixed(placed(u), anchors), abs(u[:, 0]), normal(30, 48) / 30, u[0, 0])

    def each(module, names, /, *arguments, **options):
        prefix = module.__name__.removeprefix("ital_jax.")
        return {
            f"{prefix}.{name}": partial(_bind(getattr(module, name), **options), *arguments) for name in names.split()
        }

    return {
        **each(scores, "entropy bald pnml_normalizer pnml_regret pnml_predict", pool),
        **each(scores, "epig dial dial_regret", pool, target),
        **each(scores, "soft_dial", pool, target, 2.0),
        **each(select, "top_dial leading_dial", pool, target, n=8),
        **each(select, "batch_bald", KEY, pool, n=5, labellings=100),
        **each(select, "batch_epig", KEY, pool, target, n=4, labellings=8),
        **each(select, "batch_dial", pool, target, n=4, labellings=4),
        **each(select, "coreset", x, labelled, n=8),
        **each(select, "cover", x, u, labelled, n=8),
        **each(select, "ascend", score=lambda rows: -linear.objective(rows, "D"), start=labelled, low=-3, high=3),
        **each(gp, "fit learn_kernel", kernel, labelled, binary),
        **each(gp, "latent predict log_probs entropy bald", posterior, x),
        **each(gp, "covariance ual ial ial_normalizer", posterior, x, u),
        **each(gp, "latent_samples samples", KEY, posterior, x, n=40),
        **each(gp.regression, "fit learn", kernel, labelled, labelled[:, 0], 0.1),
        **each(gp.regression, "predict bald", numbers, x),
        **each(gp.regression, "ual ial", numbers, x, u),
        **each(gp.regression, "batch", numbers, x, u, n=8),
        **each(gp.regression, "samples", KEY, numbers, x, n=40),
        **each(scores, "gaussian_bald", jnp.exp(pool[..., :2])),
        **each(scores, "gaussian_epig", jnp.exp(pool[..., :2]), jnp.exp(target[..., :2])),
        **each(gp.one_vs_rest, "fit", kernel, labelled, y, classes=3),
        **each(gp.one_vs_rest, "log_probs bald", several, x),
        **each(gp.one_vs_rest, "ual ial", several, x, u),
        **each(gp.one_vs_rest, "samples", KEY, several, x, n=40),
        **each(gp.bayes, "nuts svi", KEY, kernel, labelled, binary, draws=100),
        **each(gp.bayes, "gaussian", draws),
        **each(gp.bayes, "latent_samples samples", KEY, draws, x, n=40),
        **each(manifold, "anchor", nodes, placed(u).places),
        **each(manifold, "learn", at_labels, layout, *told, 1, tuning),
        **each(manifold, "fit", at_labels, hyper, *told),
        **each(manifold, "marginals", graph, placed(x)),
        **each(manifold, "errors", KEY, graph, nodes, placed(x), n=40),
        **each(manifold, "variance_reduction", graph, placed(x), references),
        **each(manifold, "batch_by_variance", nodes, graph, placed(x), references, abs(x[:, 0]), n=8, where=everything),
        **each(manifold, "fit_relevance", nodes, told[0].places, binary, y >= 0, y == 0),
        **each(manifold, "relevance", relevance, placed(x).places),
        **each(manifold, "column_shares", hyper, layout),
        **each(trees, "fit", KEY, labelled, targets, 48, layout.variance, slopes=trees.squared_error),
        **each(trees, "predict", trees.Trees(jnp.zeros((9, 15), jnp.int32), normal(9, 15), normal(9, 16, 3)), x),
        **each(baselines, "margin", jnp.exp(pool[0])),
        **each(baselines, "power", KEY, abs(x[:, 0])),
        **each(baselines, "badge", KEY, x, jnp.exp(pool[0]), n=8),
        **each(baselines, "typiclust", KEY, x, labelled, n=8),
        **each(baselines, "lcmd", x, labelled, n=8),
        **each(baselines, "herding itl vtl bait", x, u, labelled, n=8),
        **each(linear, "covariance_root", labelled, 0.1),
        **each(linear, "fit", x, x[:, 0]),
        **each(linear, "predict pnml_normalizer pnml_predict", regression, x),
        **each(linear, "objective score", x, target=u),
        **each(linear, "design", x, n=20, target=u),
        **each(channels, "capacity solve", jnp.exp(pool[0, :40])),
        **each(channels, "information", jnp.exp(pool[0, :40]), prior),
        **each(channels, "labellings", training),
        **each(channels, "regrets", outcomes, target, prior),
        **each(channels, "minimax_regret ual_split", outcomes, target),
        **each(separators, "start", KEY, dim=12, budget=240, transition=channel),
        **each(separators, "play", KEY, search, u[0], channel, calls=240),
        **each(separators, "barrier_samples", u[:, 0], x[:, 0], channel),
        **each(separators, "binary_channel", 0.1, 0.2),
        **each(separators, "thesis_level", channel),
        **each(features, "gradient_histograms", images, -3.0, 3.0),
        **each(nets, "warp", KEY, images),
        **each(nets, "init", KEY, module=cnn, optimizer=optimizer, x=images),
        "nets.train_step": partial(lambda *rest: nets.train_step(KEY, cnn, optimizer, *rest), state, *batch),
        "nets.train": partial(lambda *rest: nets.train(KEY, cnn, optimizer, *rest, 10), state, *batch),
        "nets.log_probs": partial(_bind(nets.log_probs, cnn), state.variables, images),
        "nets.embed": partial(_bind(nets.embed, cnn), state.variables, images),
        "nets.ensemble_samples": partial(_bind(nets.ensemble_samples, cnn), members, images),
        "nets.dropout_samples": partial(_bind(nets.dropout_samples, KEY, cnn, n=40), state.variables, images),
    }


def _bind(function, *static, **options):
    return lambda *traced: function(*static, *traced, **options)
