"""The step that turns pixels into the log-probabilities of classes learnt from examples."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from fuzzyseg.geometry.box import Box, Triple
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.kernels.cpu.compiling import aligned_zeros, as_planes, helper, kernel
from fuzzyseg.kernels.cpu.lanes import LANES, load, read, splat, store, write
from fuzzyseg.kernels.formulas import LN_2, LOG2_E, exp2, f32, log2
from fuzzyseg.mosaic import Block
from fuzzyseg.preprocess.atrous import row_starts
from fuzzyseg.preprocess.descriptors import Descriptors
from fuzzyseg.preprocess.sample import Place
from fuzzyseg.preprocess.step import Matrix, Step, check_counts

LEAST_PROBABILITY = 0.02
"""Added to every class's probability, so that enough neighbours can outvote any one pixel."""
TOGETHER = 4
"""Landmarks that share each load of a descriptor."""


class Classifier(Step):
    """A kernel machine: `softmax(intercepts + Σ coefficients · (1 + d) · exp(−d))`.

    `d` is the distance from a pixel's weighted descriptors to each landmark.
    """

    step: Literal["classifier"] = "classifier"
    descriptors: Descriptors
    weights: tuple[PositiveFloat, ...]
    landmarks: Matrix
    """The weighted descriptors of the examples, or of a few hundred of them."""
    coefficients: Matrix
    """(landmark, class)."""
    intercepts: tuple[float, ...]

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if {len(row) for row in (self.weights, *self.landmarks)} != {self.descriptors.count}:
            raise ValueError("weights and landmarks should have a number for each descriptor")
        if [len(row) for row in self.coefficients] != [len(self.intercepts)] * len(self.landmarks):
            raise ValueError("coefficients should have a number for each landmark and class")
        return self

    def reach(self, grid: Grid) -> Triple:
        return self.descriptors.reach(grid)

    def bands_after(self, bands: int, axes: int) -> int:
        check_counts(bands, offsets=self.descriptors.offsets)
        return len(self.intercepts)

    def apply(self, block: Block, place: Place) -> Block:
        machine, shape = self._machine(), block.valid.shape
        out = np.zeros((len(self.intercepts), *shape), f32)
        for box, planes, starts in self.descriptors.pieces(block, place.grid, Box.whole(shape)):
            rows = np.column_stack([starts.ravel(), row_starts(box, shape).ravel()])
            _classify(planes, rows, box.shape[2], *machine, as_planes(out))
        return Block(out, block.valid)

    def probabilities(self, described: np.ndarray) -> np.ndarray:
        """(pixel, class) for (pixel, descriptor) values."""
        out = np.zeros((len(self.intercepts), len(described)), f32)
        planes, row = np.ascontiguousarray(described.T, f32), np.zeros((1, 2), int)
        _classify(planes, row, len(described), *self._machine(), out)
        return np.maximum(np.exp(out.T) - LEAST_PROBABILITY, 0)

    def strangeness(self, described: np.ndarray) -> np.ndarray:
        """How unlike every example each pixel is: the distance of its `looks` from the nearest."""
        looks = self.descriptors.looks
        points, landmarks = looks(described), looks(np.divide(self.landmarks, self.weights))
        squares = (landmarks**2).sum(axis=1) - 2 * points @ landmarks.T
        return np.sqrt(np.maximum(squares.min(axis=1) + (points**2).sum(axis=1), 0))

    def _machine(self) -> tuple[np.ndarray, ...]:
        """The kernel's arguments. Landmarks that count for nothing fill the last set."""
        filler = (0, -len(self.landmarks) % TOGETHER), (0, 0)
        return (
            np.array(self.weights, f32),
            np.pad(np.array(self.landmarks, f32), filler),
            np.pad(np.array(self.coefficients, f32), filler),
            np.array(self.intercepts, f32),
            aligned_zeros(len(self.weights), LANES),
            aligned_zeros(len(self.intercepts), LANES),
        )


@helper
def _matern(square: f32) -> f32:
    distance = math.sqrt(square)
    return (f32(1) + distance) * exp2(-LOG2_E * distance)


@kernel
def _classify(
    planes: np.ndarray,
    rows: np.ndarray,
    width: int,
    weights: np.ndarray,
    landmarks: np.ndarray,
    coefficients: np.ndarray,
    intercepts: np.ndarray,
    pixels: np.ndarray,
    scores: np.ndarray,
    out: np.ndarray,
) -> None:
    """`rows` says where each row starts in `planes` and in `out`. `pixels` and `scores` are
    buffers. A matrix product would be shorter, but its rounding depends on a pixel's place."""
    classes = len(out)
    for row in range(len(rows)):
        source, target = rows[row, 0], rows[row, 1]
        for x in range(0, width, LANES):
            for plane in range(len(weights)):
                store(pixels, (plane, 0), read(planes, (plane, source + x)) * weights[plane])
            for k in range(classes):
                store(scores, (k, 0), splat(intercepts[k]))
            for at in range(0, len(landmarks), TOGETHER):
                a = b = c = d = splat(0)
                for plane in range(len(weights)):
                    value = load(pixels, (plane, 0))
                    gap = value - landmarks[at, plane]
                    a += gap * gap
                    gap = value - landmarks[at + 1, plane]
                    b += gap * gap
                    gap = value - landmarks[at + 2, plane]
                    c += gap * gap
                    gap = value - landmarks[at + 3, plane]
                    d += gap * gap
                a, b, c, d = _matern(a), _matern(b), _matern(c), _matern(d)
                for k in range(classes):
                    score = load(scores, (k, 0)) + a * coefficients[at, k]
                    score += b * coefficients[at + 1, k]
                    score += c * coefficients[at + 2, k]
                    store(scores, (k, 0), score + d * coefficients[at + 3, k])
            top, total = load(scores, (0, 0)), splat(0)
            for k in range(classes):
                top = max(top, load(scores, (k, 0)))
            for k in range(classes):
                odds = exp2(LOG2_E * (load(scores, (k, 0)) - top))
                store(scores, (k, 0), odds)
                total += odds
            for k in range(classes):
                share = load(scores, (k, 0)) / total
                line = out[k, target : target + width]
                write(line, (x,), LN_2 * log2(share + f32(LEAST_PROBABILITY)))
