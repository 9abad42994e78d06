"""A mosaic that is being labelled: its pictures, its examples, and the model that follows them."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xxhash

from fuzzyseg.chain import mapping
from fuzzyseg.chain.context import Context
from fuzzyseg.chain.request import Inputs, Request
from fuzzyseg.commands.label.cached import CachedMosaic
from fuzzyseg.commands.label.editor import Editor, Snapshot
from fuzzyseg.commands.label.examples_file import Rows, format_of
from fuzzyseg.commands.label.live_map import LiveMap
from fuzzyseg.commands.label.pictures import Pictures
from fuzzyseg.errors import InputError
from fuzzyseg.examples.drawing import EarlierDraws
from fuzzyseg.examples.examples import Examples
from fuzzyseg.examples.learner import Learner, start_training
from fuzzyseg.examples.questions import choose_questions
from fuzzyseg.examples.reading import paths_among, read_examples
from fuzzyseg.execute.executor import Executor, Progress, no_progress
from fuzzyseg.execute.planning import count_workers
from fuzzyseg.geometry.box import Box, Triple
from fuzzyseg.params.unused import unused_settings
from fuzzyseg.postprocess import check_clean_up

QUESTION_LISTS = 1, 6, 32, 256
KEPT_MAPS = 4
"""Earlier maps make undoing instant, and another tab may still ask for their tiles."""


@dataclass(frozen=True)
class Fitted:
    """What became of one revision of the examples."""

    snapshot: Snapshot
    key: str = ""
    live_map: LiveMap | None = None
    problem: str = ""
    """Why there is no map, unless classes are merely still lacking."""
    areas: dict[str, Any] | None = None
    """An accuracy sample gives these instead of a map."""


class Session:
    def __init__(
        self,
        request: Request,
        progress: Progress = no_progress,
        on_answers: Callable[[Rows], None] = lambda _: None,
    ) -> None:
        """Refuses bad input, and reads the same sample as `run`. Nothing else is read up front.

        `on_answers` is given each revision of an accuracy sample.
        """
        self._on_answers = on_answers
        self.params, locations = request.params, paths_among(request.examples)
        format_of(locations[-1])
        source, workers = request.open_mosaic(), count_workers(request.resources)
        self.mosaic, self.grid = CachedMosaic(source), source.grid
        self.context = Context(request.resources, Executor(workers))
        check_clean_up(self.params.postprocess, None, self.grid)
        self.editor = Editor(locations, self.grid, self.params)
        self._training = start_training([source], self.params, Executor(workers, progress))
        self.pictures = Pictures(self.mosaic, self._training.bands.places, self._training.raw)
        self.context.tell(*unused_settings(self.params, "files", has_examples=True), *source.notes)
        self.maps: dict[str, LiveMap] = {}
        self._draws: EarlierDraws = {}
        self._latest: Fitted | None = None
        # One fit at a time. Requests that wait for it then find their work done.
        self._fitting = ThreadPoolExecutor(1)

    def warm_up(self) -> Future[None]:
        """Fit made-up examples while the user looks around, so the first real fit loads nothing."""

        def load() -> None:
            if not self.editor.is_accuracy_sample:
                pixels = choose_questions(self._learner.sample, 4)
                examples = Examples.of_points(pixels, "abab"[: len(pixels)])
                self._map_of(examples).labels(Box.of_pixel(self.start))

        return self._fitting.submit(load)

    def close(self) -> None:
        self._fitting.shutdown(cancel_futures=True)

    @cached_property
    def start(self) -> Triple:
        """The pixel with data that is nearest to the middle, as far as the sample tells."""
        sample, middle = self._training.raw, np.array(self.grid.shape) // 2
        pixels = sample.in_mosaic(np.nonzero(sample.counted)).T
        z, y, x = pixels[np.abs(pixels - middle).sum(axis=1).argmin()].tolist()
        return z, y, x

    def check_has_data(self, pixel: Triple) -> None:
        box = Box.of_pixel(pixel).overlap(self.grid.box)
        if box is None or not self.mosaic.read(box).has_data.any():
            raise InputError("The scene has no data there, so an example would teach nothing.")

    def fitted(self) -> Fitted:
        """The map of the examples as they are now."""
        return self._fitting.submit(self._fit_latest).result()

    def question(self, skipped: Sequence[Triple]) -> Triple:
        """The pixel that is most worth an answer."""
        fitted = self.fitted()
        answered = list(fitted.snapshot.rows.pixels.values())
        taken, model = {*answered, *skipped}, fitted.live_map.model if fitted.live_map else None
        sample = self._fitting.submit(lambda: self._learner.sample).result()
        # After a skipped question the model is the same, and its next best pixel would look just
        # like the skipped one. A longer list of questions holds one for each different cover.
        if not taken.issuperset(map(tuple, sample.pixels.tolist())):
            for count in QUESTION_LISTS[0 if model else 1 :]:
                for z, y, x in choose_questions(sample, count, model, answered if model else ()):
                    if (pixel := (int(z), int(y), int(x))) not in taken:
                        return pixel
        raise InputError("There is nothing left to ask about.")

    @cached_property
    def _learner(self) -> Learner:
        return Learner.of(self._training.denoise(), [self.mosaic])

    def _fit_latest(self) -> Fitted:
        snapshot = self.editor.current()
        if self._latest is None or self._latest.snapshot is not snapshot:
            try:
                self._latest = self._fit(snapshot)
            except InputError as error:
                return Fitted(snapshot, problem=str(error))
        return self._latest

    def _fit(self, snapshot: Snapshot) -> Fitted:
        if self.editor.is_accuracy_sample:
            self._on_answers(snapshot.rows)
            return Fitted(snapshot, areas=snapshot.rows.areas)
        given: list[Examples | str] = [*snapshot.read_only]
        if any(snapshot.rows.classes.names):
            given.append(self.editor.file.location)
        if not given:
            return Fitted(snapshot)
        examples = read_examples(
            given, self.grid, self.params.evaluate, self.context.executor, self._draws
        )
        if len(examples.names) < 2:
            return Fitted(snapshot)
        examples = replace(examples, colours={})  # The page paints the map, and need not refit.
        key = xxhash.xxh64_hexdigest(repr(examples.identity).encode())
        live_map = self.maps.get(key) or self._map_of(examples)
        others = [pair for pair in self.maps.items() if pair[0] != key]
        self.maps = dict([*others, (key, live_map)][-KEPT_MAPS:])
        return Fitted(snapshot, key, live_map)

    def _map_of(self, examples: Examples) -> LiveMap:
        inputs = Inputs(self.mosaic, self.params, examples=examples)
        scene_fit = mapping.fit(self._learner, inputs, self.context)
        inputs.check_class_settings(scene_fit.model)
        named = replace(scene_fit, model=scene_fit.model.named(self.params))
        return LiveMap(inputs, named, self.context)
