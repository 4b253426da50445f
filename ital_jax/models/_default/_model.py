"""The default model as a `Model`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ital_jax import parallel, select
from ital_jax._blocks import block_values, round_up
from ital_jax._eager import count_rows, is_traced, namespace, take_rows
from ital_jax.gp import manifold
from ital_jax.models._answers import Answers, padded_size
from ital_jax.models._base import Model, Prepared, Setting
from ital_jax.models._default import _inference
from ital_jax.models._default._class_head import ClassHead
from ital_jax.models._default._columns import MEASURED, Scaler, blocks_of, fit_scaler
from ital_jax.models._default._inference import by_blocks, covariance_only
from ital_jax.models._default._number_head import NumberHead
from ital_jax.models._default._opinions import Opinions
from ital_jax.models._default._set_head import SetHead
from ital_jax.models._geometry import MOST_TARGETS, Geometry, build_geometry, describe_images
from ital_jax.models._on_demand import LARGE_POOL, OnDemand
from ital_jax.models._relevance import learn_relevance, stand_ins, witnesses

HEADS: dict[str, Any] = {"classification": ClassHead, "regression": NumberHead, "multilabel": SetHead}

_REFERENCES = 768  # points of the target, and rows of the pool that stand in for more of it
_SAMPLE = 16_384  # rows of a large pool, from which those are drawn
_FEWEST = 128  # rows to which answers are padded
_WIDTHS = (2, 10, 32, 128, 1024)  # to which the classes are padded


class Fit(NamedTuple):
    """The fitted model. Numeric labels were standardised by `offset` and `scale`.

    Attributes:
        left_out: What the predictor says of the answers at `order`, each without having seen it.
    """

    predictor: _inference.Predictor
    relevance: manifold.Relevance | None
    references: manifold.References
    left_out: Opinions
    order: Any
    offset: Any
    scale: Any


@dataclass(frozen=True)
class Manifold(Model):
    """The default model: a GP that starts from the pool's geometry and learns from the labels which columns matter.

    On tables, boosted trees join it as far as they predict left-out labels better. It also learns what is irrelevant.
    Images of 16 × 16 pixels or more are described by their gradient histograms. Its criterion, "ual", is a weighted
    reduction of variance, and is not in nats.

    Attributes:
        nodes: The most rows in the graph. Building it takes time in their cube, and memory in their square.
        trees: Whether trees may join the GP.
        draws: Samples for the criteria that have no closed form.
        tuning: Its constants, as a `gp.manifold.Tuning`. By default they are those for the task.
    """

    nodes: int = 4096
    trees: bool = True
    draws: int = 50
    candidates: int = 16_384
    criterion: str = "ual"
    tuning: Any = None
    setting: Setting = Setting()
    pool: Any = field(default=None, repr=False)  # What `prepare` has learnt.

    tasks = ("classification", "regression", "multilabel")
    starts_cold = ("ual",)
    most_answers = 100_000
    traceable = True
    arrays = ("tuning", "pool")

    @property
    def criteria(self) -> dict[str, Callable[..., Array]]:
        return {"ual": self._ual}

    @property
    def batches(self) -> dict[str, Callable[..., Array]]:
        return {"ual": self._batch}

    @property
    def leading(self) -> dict[str, Callable[..., Array]]:
        return {"ual": self._leading}

    def for_setting(self, setting: Setting) -> Model:
        usual = manifold.FOR_NUMBERS if setting.task == "regression" else manifold.Tuning()
        if setting.has_target:
            usual = usual._replace(focus_after=40.0)
        if not any(block.kind == "category" for block in setting.blocks):
            usual = usual._replace(ridge_weight=0.0)
        return replace(self, setting=setting, tuning=self.tuning or usual)

    def prepare(self, pool: Any, target: Any) -> Prepared:
        describe = describe_images(pool)
        pool, target = describe(pool), describe(target)
        geometry, random = build_geometry(pool, target, self.nodes, self.setting), np.random.default_rng(0)
        pool, target = np.asarray(pool), np.asarray(target)
        blocks = blocks_of(pool, self.setting.blocks)
        scaler = fit_scaler(pool, blocks)
        encode, is_large = partial(_encode, geometry, scaler), len(pool) > LARGE_POOL
        sample = random.choice(len(pool), _SAMPLE, replace=False) if is_large else slice(None)
        pool, target = (
            OnDemand(pool, encode) if is_large and self.setting.never_traced else encode(pool),
            encode(target),
        )
        targets, some = random.permutation(count_rows(target))[:MOST_TARGETS], take_rows(pool, sample)
        others = stand_ins(some.places, _REFERENCES - len(targets), random)
        points = jax.tree.map(lambda ours, theirs: np.concatenate([ours[targets], theirs[others]]), target, some)
        places = np.arange(_REFERENCES)
        is_real, points = places < count_rows(points), take_rows(points, places % count_rows(points))
        references = manifold.Fixed(jax.device_put(points), manifold.anchor(geometry.kernel, points.places))
        tabular = [block.kind in (*MEASURED, "category") for block in blocks]
        splittable = np.pad(tabular, (0, len(scaler.layout.variance) - len(tabular)))[scaler.layout.column]
        splittable = splittable if self.trees and any(tabular) else None
        is_target, known = places < len(targets), witnesses(target.places, self.setting.has_target)
        learnt = _inference.Pool(geometry.kernel, scaler.layout, splittable, references, is_target, is_real, known)
        model = replace(self, pool=learnt, setting=self.setting._replace(blocks=blocks))
        return Prepared(pool, target, jax.tree_util.Partial(_describe_and_encode, describe, geometry, scaler), model)

    def fit(self, key: PRNGKeyArray, answers: Answers) -> Fit:
        answers, xp = answers.padded(max(padded_size(len(answers.y)), _FEWEST)), namespace(answers)
        # Sorted by a hash of their values, the labels give one fit in whichever order they came, and the first of
        # them are a random sample.
        order = xp.lexsort((select.row_hashes(answers.x.values), ~answers.labelled, ~answers.where))
        answers = take_rows(answers, order)
        y, offset, scale = answers.standardized() if HEADS[self.setting.task].warped else (answers.y, 0, 1)
        kind, outputs = HEADS[self.setting.task], next(width for width in _WIDTHS if width >= answers.outputs)
        y = xp.pad(y, ((0, 0), (0, outputs - y.shape[1]))) if y.ndim > 1 else y  # A set has a column for each class.
        may_shrink = self.setting.never_traced and not is_traced(answers)  # Otherwise the state must keep its shapes.
        size = max(padded_size(answers.labelled.sum()), _FEWEST) if may_shrink else len(y)
        labelled = take_rows((answers.x, y, answers.labelled), slice(size))
        predictor, left_out, doubt = _inference.fit(key, self.pool, kind, *labelled, outputs, self.tuning)
        relevance = None
        if self.setting.has_target or not may_shrink or answers.labelled.sum() < answers.count:
            relevance = learn_relevance(self.pool.kernel, self.pool.witnesses, answers.x.places, answers)
        chance = by_blocks(_inference.relevance, relevance, self.pool.references.points.places)
        references = _inference.references(covariance_only(predictor.gp), chance, doubt, self.pool)
        return Fit(predictor, relevance, references, left_out, order[: len(left_out.trees)], offset, scale)

    def log_probs(self, state: Fit, x: manifold.Points) -> Array:
        return by_blocks(_inference.predict, state.predictor, x)

    def moments(self, state: Fit, x: manifold.Points) -> Any:
        return self._in_units(state, by_blocks(_inference.predict, state.predictor, x))

    def mean(self, state: Fit, x: manifold.Points) -> Any:
        return self.moments(state, x)[:, 0]

    def promise(self, state: Fit, answers: Answers, x: manifold.Points, code: int) -> Any:
        """On tables, it is the GP's mean plus the trees' score, each in units of its spread over the references.

        On text and vectors, it is a strongly regularised ridge regression in which both sides weigh the same. The
        log-odds would lean towards rows that are unlike any label, and finds took up to three times as long by them.
        """
        if state.predictor.table is not None:
            at, usual = (
                by_blocks(_inference.opinions, state.predictor[:2], p) for p in (x, self.pool.references.points)
            )
            members = (at.gp.mean, usual.gp.mean), (at.trees, usual.trees)
            return sum(here[:, code] / (there[:, code].std() + 1e-6) for here, there in members)
        wanted = answers.labelled & (answers.y == code)
        ridge = 1.5 * self.pool.layout.variance.sum() + 1e-6
        direction = _inference.towards(answers.x.values, wanted, answers.labelled & ~wanted, ridge)
        return x.values @ namespace(direction, x).asarray(direction)

    def left_out(self, state: Fit) -> tuple[Any, Any]:
        return state.order, self._in_units(state, _inference.decide(state.predictor.head, state.left_out))

    def interval(self, state: Fit, x: manifold.Points, level: float) -> tuple[Any, Any]:
        at, z = by_blocks(_inference.opinions, state.predictor[:2], x), jax.scipy.special.ndtri((1 + level) / 2)
        low, high = (state.predictor.head.quantile(at, side * z) for side in (-1, 1))
        xp = namespace(low)
        return state.offset + state.scale * xp.asarray(low), state.offset + state.scale * xp.asarray(high)

    def relevance(self, state: Fit, x: manifold.Points) -> Array:
        return by_blocks(_inference.relevance, state.relevance, x.places)

    def samples(self, key: PRNGKeyArray, state: Fit, x: manifold.Points) -> Array:
        draw = parallel.shard(_inference.samples, 3, axis=0, out_axis=1)
        return self._in_units(state, draw(key, state.predictor, self._node_root, x, self.draws))

    def coordinates(self, x: manifold.Points) -> Any:
        return x.values

    def embed(self, state: Fit, x: manifold.Points) -> Any:
        xp, hyper = namespace(state, x), state.predictor.gp.hyper
        learnt = xp.asarray(hyper.views)[manifold.VIEWS.index("smooth") :].sum()
        return xp.hstack(
            [(1 - learnt) ** 0.5 * x.places.coordinates, learnt**0.5 * xp.asarray(hyper.smooth) * x.values]
        )

    def column_weights(self, state: Fit) -> dict[str, float]:
        weights: dict[str, float] = {}
        shares = np.asarray(manifold.column_shares(state.predictor.gp.hyper, self.pool.layout))
        for block, share in zip(self.setting.blocks, shares.tolist(), strict=False):
            weights[block.name] = weights.get(block.name, 0) + share
        return dict(sorted(weights.items(), key=lambda item: -item[1]))

    def _in_units(self, state: Fit, prediction: Any) -> Any:
        """A number's mean and variance in the labels' own units. Log-probabilities stay as they are."""
        if not HEADS[self.setting.task].warped:
            return prediction
        xp = namespace(state, prediction)
        mean, variance = xp.moveaxis(xp.asarray(prediction), -1, 0)
        return xp.stack([state.offset + state.scale * mean, state.scale**2 * variance], -1)

    @cached_property
    def _node_root(self) -> Array:
        return jnp.linalg.cholesky(self.pool.kernel + 1e-4 * jnp.eye(len(self.pool.kernel)))

    def _ual(self, state: Fit, pool: manifold.Points, target: Any) -> Array:
        gp = covariance_only(state.predictor.gp)
        return self._worth(state, pool) * by_blocks(manifold.variance_reduction, gp, pool, state.references)

    def _leading(self, state: Fit, pool: manifold.Points, target: Any, n: int, where: Any) -> Any:
        """Rows are scored in the order of their worth, until not even the whole variance could lift one to the top."""
        if is_traced(state, pool, where):
            return self._ual(state, pool, target)
        worth, gp = self._worth(state, pool) * where, covariance_only(state.predictor.gp)
        order, scores, size = np.argsort(-worth), np.zeros_like(worth), block_values(_inference.BLOCK)
        for rows in np.split(order, range(size, len(order), size)):
            if (scores > worth[rows[0]] * float(state.references.total)).sum() >= n:
                break
            explained = by_blocks(manifold.variance_reduction, gp, take_rows(pool, rows), state.references)
            scores[rows] = worth[rows] * explained
        return scores

    def _worth(self, state: Fit, pool: manifold.Points) -> Array:
        return by_blocks(_inference.worth, state.predictor, pool, state.relevance, self.tuning)

    def _batch(self, state: Fit, pool: manifold.Points, target: Any, n: int, where: Any) -> Array:
        count, xp = count_rows(pool), namespace(state, pool, where)
        rows = np.arange(round_up(count, _inference.BLOCK))
        pool, where = take_rows(pool, rows % count), xp.asarray(where)[rows % count] & (rows < count)
        gp, worth = covariance_only(state.predictor.gp), self._worth(state, pool)
        return manifold.batch_by_variance(self.pool.kernel, gp, pool, state.references, worth, n, where)


def _encode(geometry: Geometry, scaler: Scaler, x: Any) -> manifold.Points:
    return manifold.Points(geometry(x), *scaler(x))


def _describe_and_encode(describe: Callable, geometry: Geometry, scaler: Scaler, x: Any) -> manifold.Points:
    return _encode(geometry, scaler, describe(x))
