"""The pool's features as the learnt kernel takes them: scaled by column, ranked, and padded to one of a few widths."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ital_jax import features
from ital_jax._eager import namespace
from ital_jax.features import Block
from ital_jax.gp import manifold

_MOST_COLUMNS = 128  # An array with more is one vector, such as pixels or an embedding.
_MOST_WIDTH = 512  # A vector with more features is reduced to this many components.
_MOST_FEATURES = 2048  # A table with more is treated as one vector.
_KNOTS = 65  # the quantiles from which ranks are interpolated
_SAMPLE = 4096
_CLIP = 6.0
_SPAN = 1.5  # between the values of a yes-or-no column
_WORDS = 1.6  # Beside an embedding, the words start this many times smaller, until the labels speak for them.
MEASURED = ("number", "date")


class Scaler(NamedTuple):
    """Turns features into `values` and `ranks`. Features of the `numbers` have their quantiles in `knots`."""

    centre: Float[Any, "given"]
    unit: Float[Any, "given"]
    basis: Float[Any, "given features"] | None
    numbers: Int[Any, "numbers"]
    knots: Float[Any, "numbers knots"]
    levels: Float[Any, "numbers knots"]
    layout: manifold.Layout

    def __call__(self, x: Float[Any, "points given"]) -> tuple[Any, Any]:
        xp = namespace(self, x)
        values = ((x - self.centre) / self.unit).astype(np.float32)
        values = values if self.basis is None else values @ self.basis
        values = xp.pad(values, ((0, 0), (0, len(self.layout.column) - values.shape[1])))
        if not len(self.numbers):
            return (values := values.clip(-_CLIP, _CLIP)), values
        curves = zip(self.numbers, self.knots, self.levels, strict=True)
        ranked = xp.stack([xp.interp(values[:, i], knots, levels).astype(np.float32) for i, knots, levels in curves], 1)
        values = values.clip(-_CLIP, _CLIP)
        if xp is not np:
            return values, values.at[:, self.numbers].set(ranked)
        ranks = values.copy()
        ranks[:, self.numbers] = ranked
        return values, ranks


def blocks_of(pool: Float[np.ndarray, "points given"], blocks: tuple[Block, ...]) -> tuple[Block, ...]:
    """The columns whose weights are learnt. An array's are named by their numbers."""
    width = pool.shape[1]
    if width > (_MOST_FEATURES if blocks else _MOST_COLUMNS):
        return (Block("features", "vector", width),)
    return blocks or tuple(Block(str(column), "number", 1) for column in range(width))


def fit_scaler(pool: Float[np.ndarray, "points given"], blocks: tuple[Block, ...]) -> Scaler:
    """The scaler for a pool with these columns."""
    sample = np.asarray(pool[np.sort(np.random.default_rng(0).permutation(len(pool))[:_SAMPLE])], float)
    widths = [block.width for block in blocks]
    centre, unit, numbers = sample.mean(0), np.ones(sample.shape[1]), []
    for block, start in zip(blocks, np.cumsum([0, *widths]), strict=False):
        part = slice(start, start + block.width)
        if block.kind == "category":
            unit[part] = np.sqrt(2) / _SPAN
        elif block.kind not in MEASURED:
            unit[part] = np.sqrt(sample[:, part].var(0).sum()) or 1
            unit[part] *= _WORDS if block.kind == "words" and any(other.kind == "text" for other in blocks) else 1
        elif len(distinct := np.unique(sample[:, start])) <= 2:
            unit[start] = np.ptp(distinct) / _SPAN or 1
        else:  # Wild values must move neither the centre nor the scale.
            tame = sample[:, start].clip(*np.quantile(sample[:, start], [0.002, 0.998]))
            centre[start], unit[start] = tame.mean(), tame.std() or np.ptp(distinct) / _CLIP
            numbers.append(start)
    sample, basis = ((sample - centre) / unit).astype(np.float32), None
    if len(blocks) == 1 and widths[0] > _MOST_WIDTH:
        basis = features.principal_axes(sample, _MOST_WIDTH)
        sample, widths = sample @ basis, [basis.shape[1]]
    knots, levels = (np.zeros((len(numbers), _KNOTS), np.float32) for _ in range(2))
    for i, column in enumerate(np.sort(sample[:, numbers].T)):
        knots[i] = column[np.linspace(0, len(column) - 1, _KNOTS).astype(int)]
        ranks = (np.searchsorted(column, knots[i]) + np.searchsorted(column, knots[i], "right")) / 2
        levels[i] = (ranks / len(column) - 0.5) * np.sqrt(12)
    width = _padded_width(sum(widths))
    column = np.pad(np.repeat(np.arange(len(widths)), widths), (0, width - sum(widths)), constant_values=width - 1)
    variance = np.bincount(column[: sum(widths)], sample.clip(-_CLIP, _CLIP).var(0), width)
    layout = manifold.Layout(column.astype(np.int32), variance.astype(np.float32))
    return Scaler(
        centre.astype(np.result_type(pool, np.float32)),
        unit.astype(np.float32),
        basis,
        np.array(numbers, np.int32),
        knots,
        levels,
        layout,
    )


def _padded_width(features: int) -> int:
    """One of a few widths, so that most new tables compile nothing."""
    return next((width for width in (32, 128) if features <= width), -(-features // 128) * 128)
