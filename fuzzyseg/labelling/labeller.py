"""Labelling any box of a mosaic with a frozen model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fuzzyseg.geometry.box import Box, Triple, add_reaches
from fuzzyseg.kernels import CPU, Backend
from fuzzyseg.kernels.coefficients import CostModel
from fuzzyseg.kernels.cpu.labelling import Canvas, label_by_lines
from fuzzyseg.kernels.schedule import Schedule
from fuzzyseg.methods import method_for
from fuzzyseg.methods.base import Classes, Field, Method
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.preprocess.sample import Place
from fuzzyseg.preprocess.step import apply_steps
from fuzzyseg.store.layers import Layer


class LabelledTile(NamedTuple):
    labels: np.ndarray
    confidence: np.ndarray
    memberships: np.ndarray
    """Still on the device, since most runs keep none of them."""
    block: Block
    """The input's own pixels, with their gaps filled."""


@dataclass(frozen=True)
class Labeller:
    """Each box is read with a halo as wide as any value can travel, so tiles have no seams."""

    mosaic: Mosaic
    model: FittedModel
    backend: Backend = CPU
    settled: Layer | None = None
    """The memberships that exact mode reached, which labelling goes on from."""
    home: Backend = CPU
    """Where the mosaic's pixels are kept and results are wanted: the host, or else `backend`."""

    @cached_property
    def method(self) -> Method:
        return method_for(self.model.settings, self.mosaic.grid, self.backend)

    @cached_property
    def learnt(self) -> Classes:
        return self.model.learnt

    @cached_property
    def halo(self) -> Triple:
        reaches = (step.reach(self.mosaic.grid) for step in self.model.steps)
        return add_reaches(*reaches, self.method.halo)

    @property
    def planes(self) -> int:
        """About how many float32 values a task holds for each pixel, at its peak."""
        model, bands = self.model, len(self.model.band_names)
        stored = -(-bands * self.mosaic.dtype.itemsize // 4)
        stepped = 4 * max(bands, len(model.scaling.offsets)) if model.steps else 0
        scaled = model.scaled_centres.shape[1] * (5 if self.method.filters else 1)
        # Exact mode and `costs` hold whole planes even where labelling takes one pass.
        plain_copies = 1 if self.takes_one_pass else 3
        copies = 4 if model.settings.exact or self.method.filters else plain_copies
        return 2 * stored + stepped + scaled + copies * model.classes + 3

    def label(self, box: Box, lines: np.ndarray | bool = True) -> LabelledTile:
        """Memberships may be left unwritten where the (z, y) booleans `lines` are false."""
        padded, block = self._pixels(box)
        inside, learnt = box.within(padded), self.learnt
        own = block[inside]
        if not own.valid.any():
            zeros = self.home.zeros
            memberships = self.backend.zeros((self.model.classes, *box.shape), np.float32)
            return LabelledTile(
                zeros(box.shape, np.uint8), zeros(box.shape, np.float32), memberships, own
            )
        if self.takes_one_pass:
            canvas = Canvas.blank(self.model.classes, box.shape, lines)
            self._in_one_pass(block, padded, inside, canvas)
            return LabelledTile(canvas.labels, canvas.confidence, canvas.memberships, own)
        field = self._field(block, padded)
        start = None if self.settled is None else self.backend.to_device(self.settled[padded])
        swept = self.method.sweep(field, learnt, self.method.costs(field, learnt), start)
        memberships = self.method.finish(swept, field)
        labels, confidence = map(self.sent_home, self.backend.decide(memberships, inside))
        return LabelledTile(labels, confidence, memberships[:, *inside], own)

    @property
    def takes_one_pass(self) -> bool:
        return self.backend == CPU and self.method.can_label_in_one_pass and self.settled is None

    def paint(
        self, labels: np.ndarray, confidence: np.ndarray, memberships: np.ndarray | None, box: Box
    ) -> None:
        """Label a box straight into the whole map's arrays of zeros, if that `takes_one_pass`."""
        padded, block = self._pixels(box)
        lines = np.full(box.shape[:2], memberships is not None)
        planes = np.empty((0, 0, 0, 0), np.float32) if memberships is None else memberships
        if block.valid.any():
            canvas = Canvas(labels, confidence, planes, lines, box.start)
            self._in_one_pass(block, padded, box.within(padded), canvas)

    @cached_property
    def _sweeping(self) -> tuple[CostModel, Schedule, bool]:
        method = self.method
        schedule = method.schedule.times(method.strength(self.learnt))
        return method.cost_model(self.learnt), schedule, method.softens

    def _in_one_pass(self, block: Block, box: Box, inside: Box, canvas: Canvas) -> None:
        model = self.model
        if model.steps:
            block = apply_steps(model.steps, block, Place.of(self.mosaic.grid, box))
        label_by_lines(
            block.values,
            block.valid,
            model.scaling.for_kernels(block.values.dtype),
            *self._sweeping,
            inside,
            canvas,
        )

    def sent_home(self, result: np.ndarray) -> np.ndarray:
        return result if self.home == self.backend else self.backend.to_host(result)

    def read(self, box: Box) -> tuple[Box, Field]:
        """The box with its halo, and what the method makes of the pixels there."""
        padded, block = self._pixels(box)
        return padded, self._field(block, padded)

    @property
    def needs_host(self) -> bool:
        return self.home == CPU or bool(self.model.steps) or self.method.filters

    def _pixels(self, box: Box) -> tuple[Box, Block]:
        padded = box.padded(self.halo, self.mosaic.grid.shape)
        read = self.mosaic.read if self.needs_host else self.mosaic.read_in_place
        block = read(padded)
        if block.present is not None:
            to_host = (CPU if self.needs_host else self.backend).to_host
            filled = self.model.fill_gaps(block.rearranged(to_host))
            block = replace(filled, clear_dates=block.clear_dates)
        return padded, block

    def _field(self, block: Block, box: Box) -> Field:
        place = Place.of(self.mosaic.grid, box)
        stepped = apply_steps(self.model.steps, block, place)
        scaled = self.model.scaling.apply(
            stepped, place, CPU if self.method.filters else self.backend
        )
        return self.method.field_on_device(self.method.prepare(scaled, place))

    def costs(self, box: Box) -> np.ndarray:
        """Each pixel's own cost in each class, without its neighbours' say."""
        padded, field = self.read(box)
        costs = self.method.costs(field, self.learnt)
        return self.backend.to_host(costs[:, *box.within(padded)])

    def memberships(self, box: Box, window: int | None = None) -> np.ndarray:
        """Memberships at the model's own window, or at another."""
        labeller = self
        if window is not None:
            settings = self.model.settings.model_copy(
                update={"window": window, "window_mode": "fixed"}
            )
            labeller = replace(
                self, model=self.model.model_copy(update={"settings": settings}), settled=None
            )
        return self.backend.to_host(labeller.label(box).memberships)
