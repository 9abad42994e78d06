"""A whole comparison, from its request to its files."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fuzzyseg.commands.compare.excerpt import Excerpt
from fuzzyseg.commands.compare.request import CompareRequest
from fuzzyseg.commands.compare.trials import fitted, run_trials
from fuzzyseg.errors import InputError
from fuzzyseg.execute.executor import Progress, no_progress
from fuzzyseg.params import Params
from fuzzyseg.params.loading import with_overrides
from fuzzyseg.params.unused import unused_settings
from fuzzyseg.params.writing import params_yaml
from fuzzyseg.postprocess import check_clean_up
from fuzzyseg.report.comparison import Comparison, Entry, SettingScores
from fuzzyseg.report.comparison_page import comparison_page
from fuzzyseg.report.gallery import Gallery
from fuzzyseg.spreadsheet import write_csv
from fuzzyseg.store.folders import folder_at
from fuzzyseg.store.hashing import hash_stream
from fuzzyseg.store.publish import Outputs
from fuzzyseg.store.workspace import open_workspace

PAGE, TABLE, WINNER = NAMES = "compare.html", "compare.csv", "params.yaml"

logger = logging.getLogger("fuzzyseg")


def compare(request: CompareRequest, progress: Progress = no_progress) -> Comparison:
    """What `fuzzyseg compare` does: write `compare.html`, `compare.csv` and `params.yaml`."""
    request.variants(request.params)  # A mistyped key is refused before any pixel is read.
    scene, out = Excerpt.open(request, request.params), folder_at(request.out)
    with open_workspace(out) as workspace, _Notes() as notes:
        outputs = Outputs(out, ledger="compared.json")
        outputs.check(NAMES)
        for note in scene.mosaic.notes:
            logger.warning(note)
        if crop := _crop_of(scene):
            logger.warning(f"Only a part of the scene is compared: --crop {crop}.")
        gallery = Gallery()
        entries = list(_entries(request, scene, gallery, notes, progress))
        comparison = Comparison(
            entries,
            request.seeds,
            scene.truth.source if scene.truth else None,
            list(notes.said.values()),
            scene.judged_pixels,
        )

        page = comparison_page(
            comparison, scene.mosaic, gallery, Path(request.out, WINNER).as_posix()
        )
        winner = params_yaml(comparison.winner.variant.params)
        (workspace.files / PAGE).write_text(page, encoding="utf-8")
        (workspace.files / WINNER).write_text(winner, encoding="utf-8")
        write_csv(workspace.files / TABLE, comparison.rows())
        hashes = {name: hash_stream((workspace.files / name).open("rb")) for name in NAMES}
        outputs.replace(workspace.stage_files(), hashes, workspace.scratch / "retired")
    return comparison


def _entries(
    request: CompareRequest, base: Excerpt, gallery: Gallery, notes: "_Notes", progress: Progress
) -> Iterator[Entry]:
    notes.is_muted = True  # The fit that counts the classes makes none of the maps.
    variants = request.variants(_with_class_count(request, base))
    notes.is_muted = False
    for variant in variants:
        check_clean_up(variant.params.postprocess, None, base.mosaic.grid)
    done, total = 0, len(variants) * (len(request.noises) + 1)
    for variant in variants:
        params, outcomes, notes.setting = variant.params, {}, variant.name
        applied = ("evaluate",) * bool(request.truth)
        for note in unused_settings(params, "files", applied=applied) if variant.choices else ():
            logger.warning(note)
        shared = (params.input, params.evaluate) == (request.params.input, request.params.evaluate)
        try:
            scene = base if shared else Excerpt.open(request, params, like=base)
            # Maps made from other bands must still explain the same values.
            alike = np.array_equal(scene.mosaic.block.valid, base.mosaic.block.valid)
            levels = (base if alike else scene).levels
            for noise, trials, drawn in run_trials(request, scene, params, levels):
                shown = drawn.labeller.mosaic, drawn.final, drawn.fit.model.legend
                picture = gallery.draw(noise, *shown, scene.truth, params.evaluate.matching)
                outcomes[noise] = SettingScores(trials, picture)
                progress("Comparing", done := done + 1, total)
        except InputError as error:
            raise InputError(f"With {variant.name}: {error}") from error
        yield Entry(variant, outcomes)


def _with_class_count(request: CompareRequest, scene: Excerpt) -> Params:
    """Errors at different class counts cannot be compared, so `auto` is settled once for all."""
    params = request.params
    if params.segment.classes != "auto" or params.segment.centres:
        return params
    if scene.truth:
        count = scene.true_classes
    else:
        count = fitted(scene.mosaic, params, request.resources)[1].model.classes
    return with_overrides(params, {"segment.classes": count})


def _crop_of(scene: Excerpt) -> str:
    (first, row, column), (depth, height, width) = scene.box.start, scene.box.shape
    slices = f" of slices {first} to {first + depth - 1}" * (depth < scene.whole.grid.shape[0])
    return f"{column},{row},{width},{height}{slices}" * (scene.box != scene.whole.grid.box)


class _Notes(logging.Filter):
    """Says each thing once, which every trial would repeat, and keeps it for the page."""

    def __init__(self) -> None:
        self.said: dict[str, str] = {}
        self.setting = ""
        self.is_muted = False

    def filter(self, record: logging.LogRecord) -> bool:
        if (message := record.getMessage()) in self.said or self.is_muted:
            return False
        record.msg, record.args = f"With {self.setting}: {message}" if self.setting else message, ()
        self.said[message] = record.msg
        return True

    def __enter__(self) -> "_Notes":
        logger.addFilter(self)
        return self

    def __exit__(self, *raised: object) -> None:
        logger.removeFilter(self)
