"""Local features of flattened images, from filters that are themselves patches of the training images."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt

from spanfuse.api import (
    Array,
    Backend,
    Context,
    DataError,
    DenseTable,
    Floats,
    Ints,
    Map,
    Table,
    require_memory,
    spectral_norm,
)
from spanfuse_plugins.encoders.base import InTurn, PerView, ViewMap
from spanfuse_plugins.encoders.limits import learn_shared_limits
from spanfuse_plugins.encoders.tables import drawn_rows

# The responses of one batch of images stay in the processor's cache.
_BATCH_VALUES = 1_000_000
_SAMPLE_PATCHES, _SAMPLE_ROWS = 200_000, 300
# Added before whitening, as a share of the mean eigenvalue.
_WHITENING_FLOOR = 0.5
# Added before the square root, whose slope at zero would be infinite.
_ROOT_FLOOR = 1e-3
_CELL_DEVIATION = 0.45
_SINGLE_PRECISION_FROM = 1000


@dataclass(frozen=True)
class PatchFeatures(ViewMap):
    """The pooled responses of one view's images to the filters."""

    shape: tuple[int, ...]
    pixels: Ints
    """For each row and column at which a patch is cut, the view's columns that it holds."""
    unit: float
    contrast: float
    filters: NDArray[Any]
    """A column each, in the features' precision."""
    pools: tuple[NDArray[Any], ...]
    """Down and across: a row of averaging weights for each cell."""
    factor: float = 1.0

    @property
    def width(self) -> int:
        return 2 * len(self.pools[0]) * len(self.pools[1]) * int(self.filters.shape[1])

    def encode(self, name: str, table: Table, backend: Backend) -> Table:
        xp, images, filters = backend.xp, table.dense(), backend.asarray(self.filters)
        (down, across), (n_down, n_across, _) = map(backend.asarray, self.pools), self.pixels.shape
        step = max(1, _BATCH_VALUES // (n_down * n_across * max(filters.shape)))

        def pooled(values: Array) -> Array:
            rows = down @ xp.reshape(values, (-1, n_down, n_across * values.shape[1]))
            cells = across @ xp.reshape(rows, (-1, n_across, values.shape[1]))
            return xp.reshape(cells, (-1, values.shape[1]))

        features = xp.empty((len(images), self.width), dtype=filters.dtype, device=filters.device)
        for start in range(0, len(images), step):
            patches = self.patches(images[start : start + step], backend)
            # relu(a) and relu(-a) are (|a| + a) / 2 and (|a| - a) / 2, and `a` pools before filtering.
            size, signed = pooled(xp.abs(patches @ filters)), pooled(patches) @ filters
            both = xp.abs(xp.concat([size + signed, size - signed], axis=1)) / 2
            roots = self.factor * xp.sqrt(both + _ROOT_FLOOR)
            features[start : start + step] = xp.reshape(roots, (-1, self.width))
        return DenseTable(features)

    def report(self) -> Mapping[str, Any]:
        return {"image_shape": list(self.shape)}

    def patches(self, images: Array, backend: Backend) -> Array:
        """A row for each patch of each image, less its mean and divided by its deviation."""
        xp, size = backend.xp, self.pixels.shape[2]
        scaled = xp.astype(images / self.unit, backend.asarray(self.filters).dtype)
        cut = xp.reshape(xp.take(scaled, backend.asarray(self.pixels.ravel()), axis=1), (-1, size))
        # Products, because reductions along so short an axis are slow.
        mean = backend.asarray(np.full((size, 1), 1 / size, self.filters.dtype))
        cut = cut - cut @ mean
        return cut / xp.sqrt((cut * cut) @ mean + self.contrast**2)

    def gain(self) -> float:
        cutting = math.sqrt(np.bincount(self.pixels.ravel()).max()) / (self.unit * self.contrast)
        pooling = math.prod(spectral_norm(matrix) for matrix in (self.filters, *self.pools))
        return cutting * pooling * self.factor / (2 * math.sqrt(_ROOT_FLOOR))


class Patches(PerView):
    """Flattened grey or colour images to pooled responses of whitened patches from the training images.

    Every patch is normalised for brightness and contrast. Each filter's positive and negative responses are
    averaged over a grid of overlapping cells, and the square root is taken.
    """

    name: ClassVar[str] = "patches"

    shape: Annotated[list[PositiveInt], Field(min_length=2, max_length=3)] | None = None
    """[height, width] or [height, width, channels], always in this order. By default square, grey or RGB."""
    channels: Literal["last", "first"] = "last"
    """Whether a row holds each pixel's channels together, or each channel's pixels as in CIFAR's files."""
    size: int = Field(default=5, ge=2)
    """The side of a patch, in pixels."""
    filters: PositiveInt = 128
    """How many patches serve as filters."""
    grid: PositiveInt = 7
    """The cells along each side. There are 2 x filters x grid^2 features, or fewer for a small image."""
    contrast: PositiveFloat = 0.02
    """The deviation, as a share of the pixels' range, below which a patch is not amplified further."""
    robust: bool = False
    """Whether outlying pixels are limited first, as by `standardize`."""

    def learn(self, name: str, table: Table, ctx: Context) -> Map:
        if not self.robust:
            return self._learn_filters(name, table.dense(), ctx)
        limits = learn_shared_limits(table, ctx.backend)
        return InTurn(limits, self._learn_filters(name, limits.encode(name, table, ctx.backend).dense(), ctx))

    def _learn_filters(self, name: str, images: Array, ctx: Context) -> PatchFeatures:
        backend, rng = ctx.backend, ctx.rng()
        layout = self._layout(name, images.shape[1])
        pixels = _patch_pixels(layout, self.size)
        dtype = np.float32 if len(images) >= _SINGLE_PRECISION_FROM else np.float64
        pools = tuple(_cells(n_places, self.grid).astype(dtype) for n_places in pixels.shape[:2])
        unit = float(backend.xp.max(images) - backend.xp.min(images)) or 1.0
        no_filters = np.zeros((1, self.filters), dtype)
        blank = PatchFeatures(layout.shape, pixels, unit, self.contrast, no_filters, pools)
        require_memory(
            len(images) * blank.width * np.dtype(dtype).itemsize / 8,
            f"{blank.width:,} patch features of {len(images):,} images",
            "Lower `filters` or `grid`.",
            backend.free_bytes(),
        )
        n_rows = min(_SAMPLE_ROWS, math.ceil(_SAMPLE_PATCHES / math.prod(pixels.shape[:2])))
        sample = images[backend.asarray(drawn_rows(len(images), n_rows, rng))]
        patches = backend.to_numpy(blank.patches(sample, backend)).astype(np.float64)
        fitted = replace(blank, filters=_whitened_filters(patches, self.filters, rng).astype(dtype))
        features = backend.to_numpy(fitted.encode(name, DenseTable(sample), backend).dense())
        deviation = float(np.sqrt(features.var(axis=0, dtype=np.float64).mean()))
        return replace(fitted, factor=1 / deviation if deviation > 1e-6 else 1.0)

    def _layout(self, name: str, n_columns: int) -> Ints:
        """The column of each pixel, by row, column and channel."""
        grey, colour = math.isqrt(n_columns), math.isqrt(n_columns // 3)
        square = (grey, grey, 1) if grey**2 == n_columns else (colour, colour, 3)
        height, width, depth = (*self.shape, 1)[:3] if self.shape else square
        if height * width * depth != n_columns:
            expected = (
                f"an image of shape {self.shape}" if self.shape else "a square image, grey or of 3 channels"
            )
            raise DataError(
                f"The encoder 'patches' takes flattened images, and the view {name!r} has {n_columns} "
                f"columns, which is not {expected}. The encoder's `shape` must be [height, width] or "
                f"[height, width, channels], with a product of {n_columns}."
            )
        if self.channels == "first" and height <= 4 < min(width, depth):
            raise DataError(
                f"The encoder 'patches' reads the shape {self.shape} as {depth} channels. Write "
                f"{[width, depth, height]}: they come last in `shape`, even where they come first in a row."
            )
        columns = np.arange(n_columns)
        if self.channels == "first":
            return columns.reshape(depth, height, width).transpose(1, 2, 0)
        return columns.reshape(height, width, depth)


def _patch_pixels(layout: Ints, size: int) -> Ints:
    """The edge is repeated once, so that the outermost pixels are not only ever at a patch's rim."""
    padded = np.pad(layout, ((1, 1), (1, 1), (0, 0)), mode="edge")
    window = (min(size, padded.shape[0]), min(size, padded.shape[1]))
    windows = np.lib.stride_tricks.sliding_window_view(padded, window, axis=(0, 1))
    return np.array(windows).reshape(*windows.shape[:2], -1)


def _cells(n_places: int, grid: int) -> Floats:
    """Evenly spaced Gaussian windows, which a small shift of the image changes less than it would boxes."""
    spacing = n_places / min(grid, n_places)
    centres = (np.arange(min(grid, n_places)) + 0.5) * spacing - 0.5
    weights = np.exp(-(((np.arange(n_places) - centres[:, None]) / (_CELL_DEVIATION * spacing)) ** 2) / 2)
    # Denormal numbers would slow the products down.
    weights[weights < 1e-8] = 0
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _whitened_filters(patches: Floats, n_filters: int, rng: np.random.Generator) -> Floats:
    """Filters that compare a whitened patch with some drawn ones, scaled to responses of deviation 1."""
    lively = patches[np.einsum("ij,ij->i", patches, patches) > 1e-6]
    if not len(lively):
        return np.zeros((patches.shape[1], n_filters))
    covariance = lively.T @ lively / len(lively)
    values, vectors = np.linalg.eigh(covariance)
    whitening = vectors / np.sqrt(values.clip(min=0) + _WHITENING_FLOOR * values.mean()) @ vectors.T
    drawn = lively[rng.choice(len(lively), n_filters, replace=len(lively) < n_filters)] @ whitening
    filters: Floats = whitening @ (drawn / np.linalg.norm(drawn, axis=1, keepdims=True)).T
    return np.asarray(filters / np.sqrt(np.sum(filters * (covariance @ filters)) / n_filters))
