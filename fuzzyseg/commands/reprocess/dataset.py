"""A dataset being brought up to date: its model, then its stale scenes, then its summary."""

import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from fuzzyseg.chain.delivery import MODEL
from fuzzyseg.chain.merging import check_merges, read_model, renamed
from fuzzyseg.chain.named_files import ALL, BEFORE_LABELLING, MODELS, hash_files, named_files
from fuzzyseg.chain.provenance import files_of
from fuzzyseg.chain.request import Request, open_for_refit
from fuzzyseg.chain.run import run
from fuzzyseg.commands.reprocess.damage import describe, is_cut_short, set_aside
from fuzzyseg.commands.reprocess.dates import date_in, date_of
from fuzzyseg.commands.reprocess.grouping import grouped
from fuzzyseg.commands.reprocess.learning import DatasetExamples
from fuzzyseg.commands.reprocess.order import ReprocessRequest
from fuzzyseg.commands.reprocess.records import (
    RECORD_START,
    SCENE_RECORD,
    SceneRecord,
    name_folders,
    outputs_in,
    read_records,
)
from fuzzyseg.commands.reprocess.scenes import Scene, find_scenes
from fuzzyseg.commands.reprocess.shared_model import (
    choose_scenes,
    describe_error,
    fit_across,
    without_odd_scenes,
)
from fuzzyseg.commands.reprocess.split_classes import footprint_of
from fuzzyseg.commands.reprocess.summary import Row, Status, Summary, flag_split_classes
from fuzzyseg.commands.reprocess.summary_files import PAGE, TABLE, TOTALS, write_summary
from fuzzyseg.commands.reprocess.zone_series import ZONE_TABLE, write_zone_table
from fuzzyseg.errors import InputError, NoValidPixel
from fuzzyseg.execute.executor import Executor, Progress, no_progress
from fuzzyseg.execute.planning import count_workers
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io import redact
from fuzzyseg.io.locations import with_slashes
from fuzzyseg.io.mosaic.quality import Screened
from fuzzyseg.io.mosaic.views import causes_of_no_data
from fuzzyseg.io.products import NoClearPixel
from fuzzyseg.io.products.area import with_area_of_search
from fuzzyseg.model import FittedModel
from fuzzyseg.params import Params
from fuzzyseg.params.unused import unused_settings
from fuzzyseg.store.folders import Folder, folder_at
from fuzzyseg.store.freshness import AFTER_LABELLING, freshness_key
from fuzzyseg.store.hashing import ContentHashes, fingerprint
from fuzzyseg.store.publish import METRICS, Outputs, is_signed
from fuzzyseg.store.result_zarr import GENERATOR, RESULT
from fuzzyseg.store.workspace import Workspace, open_workspace
from fuzzyseg.zones.reading import Zones, read_zones

STATE = "dataset.json"
EARLIER_MODEL = "earlier-model.json"
OWN_FILES = (STATE, MODEL, EARLIER_MODEL, TABLE, PAGE, TOTALS, ZONE_TABLE)

logger = logging.getLogger("fuzzyseg")


@dataclass(eq=False, repr=False)
class Dataset:
    order: ReprocessRequest
    out: Folder
    workspace: Workspace
    hashes: ContentHashes
    scenes: dict[str, Scene]
    """By the name of their folder in `out`, like the three below."""
    records: dict[str, SceneRecord]
    mapped: set[str] = field(default_factory=set)
    failures: dict[str, str] = field(default_factory=dict)
    zones: tuple[Grid, Zones] | None = None

    # `settle_model` fills these in.
    model: FittedModel | None = None
    previous: FittedModel | None = None
    named: Mapping[str, object] = field(default_factory=dict)
    """The hashes of the files that parameters name."""
    settings: str = ""

    def settle_model(self, progress: Progress = no_progress) -> None:
        """Load the given or saved model. Fit one only if its parameters changed, or if asked."""
        order, params = self.order, self.order.params
        self.named = named = hash_files(_named_files(order), self.hashes)
        self.previous = FittedModel.load(order.previous) if order.previous else None
        if order.model:
            self.model = FittedModel.load(order.model)
        elif not order.per_scene:
            # Without the defaults, so that an upgrade never renumbers a dataset's classes.
            chosen = params.model_dump(exclude=AFTER_LABELLING, exclude_defaults=True)
            data = [digest for key in BEFORE_LABELLING for digest in named.get(key, ())]
            chosen |= params.evaluate.for_examples if order.examples else {}
            self.model = self._shared_model(fingerprint(chosen, data), progress)
        given = self.model.settings if self.model and order.model else None
        for note in unused_settings(params, "files", given, has_examples=bool(order.examples)):
            logger.warning(note)
        self.settings = self._settings_with(self.model or self.previous)

    def stale(self) -> list[str]:
        """The scenes that are new, changed, or without their whole result."""
        waiting = (name for name in self.scenes if name not in self.failures)
        return [
            name for name in waiting if not (self._is_known_cloud(name) or self._is_current(name))
        ]

    def map_scene(self, name: str, run: Callable[[Request], object]) -> None:
        scene, folder = self.scenes[name], self.out / name
        if record := self.records.get(name):
            for damaged in record.damaged(folder, self.hashes):
                set_aside(folder, damaged)
        elif not is_cut_short(folder.read(SCENE_RECORD), RECORD_START):
            Outputs(folder).check([SCENE_RECORD])
        # Hashed first, so that a file that is still growing counts as changed next time.
        inputs = self._hash_inputs(scene, ())
        members = [member.entry for member in scene.members]
        record = SceneRecord(
            entry=scene.entry,
            date=scene.date,
            inputs=inputs,
            settings="",
            outputs={},
            members=members,
            is_period=scene.is_period,
        )
        try:
            found = self._mapped(scene, folder, inputs, run)
            self.mapped.add(name)
        except InputError as error:
            if not self._is_cloud(scene, error):
                raise
            found = {"settings": self._settings_with(None), "is_cloudy": True}
        self.records[name] = record.model_copy(update=found)
        self.records[name].save(folder)

    def _mapped(
        self,
        scene: Scene,
        folder: Folder,
        inputs: dict[str, str | None],
        run: Callable[[Request], object],
    ) -> dict[str, object]:
        """Map a scene, and return what its record is to say of that."""
        order = self.order
        open_for = partial(scene.open, order.params.input)
        mosaic = open_for(self.model) if self.model else open_for_refit(open_for, self.previous)
        inputs = self._hash_inputs(scene, self._elsewhere(scene, mosaic.sources)) | inputs
        own_fit: dict[str, Any] = {"previous": self.previous, "examples": order.examples}
        fitting = {"model": self.model} if self.model else own_fit
        request = Request(mosaic, str(folder), order.params, order.resources, identity="")
        command = replace(order.command, in_dataset=True, refits=not order.model)
        request = replace(request, zones=self._zones_on(mosaic.grid), command=command)
        run(replace(request, hashes=self.hashes, applied=tuple(Params.model_fields), **fitting))
        outputs = outputs_in(folder)
        taken = scene.date if scene.members else date_of(scene.entry, mosaic)
        return {
            "date": taken,
            "inputs": inputs,
            "settings": self.settings,
            "outputs": outputs,
            "written": describe(folder, [*outputs, RESULT], self.hashes),
            "footprint": footprint_of(mosaic.grid, is_dated=bool(taken)),
        }

    def _is_cloud(self, scene: Scene, error: Exception) -> bool:
        """A product may be clear only outside the area. A blank file with no mask is a mistake."""
        if isinstance(error, NoValidPixel):
            params = self.order.params.input
            return bool(scene.products(params)) or Screened.leaves_out in causes_of_no_data(
                scene.open(params)
            )
        return isinstance(error, NoClearPixel)

    def _zones_on(self, grid: Grid) -> Zones | None:
        """They need not reach every scene. The dates of one place share one reading of them."""
        if self.order.zones and not (self.zones and self.zones[0] == grid):
            field = self.order.params.output.zone_field
            self.zones = grid, read_zones(self.order.zones, grid, field)
        return self.zones[1] if self.zones else None

    @contextmanager
    def carrying_on(self, name: str) -> Iterator[None]:
        """Whatever goes wrong with one scene, the others are still mapped."""
        try:
            yield
        except Exception as error:
            self._fail(name, describe_error(error))

    def summarise(self) -> Summary:
        rows = [self._row(name) for name in self.scenes | self.records]
        rows.sort(key=lambda row: row.date or date.max)
        if not self.order.per_scene:
            flag_split_classes(rows)
        per_scene, with_reports = self.order.per_scene, self.order.params.output.report
        summary = Summary(rows, self.mapped, per_scene, with_reports, found_nothing=not self.scenes)
        write_summary(summary, self.workspace.files)
        write_zone_table(rows, self.out, self.workspace.files)
        self.workspace.confirm()
        for path in self.workspace.files.iterdir():
            if (content := path.read_bytes()) != self.out.read(path.name):
                self.out.write(path.name, content)
        return summary

    def _shared_model(self, settings: str, progress: Progress) -> FittedModel | None:
        saved, state = self.out.read(MODEL), _read_state(self.out)
        model = read_model(saved)
        if saved is not None and not self.order.refit:
            is_current = state.get("model_settings") == settings
            if model and is_current:
                if (named := renamed(model, self.order.params)) != model:
                    self.out.write(MODEL, named.to_json().encode())
                return named
            if (is_current or "model_settings" not in state) and (found := self._recovered(saved)):
                logger.warning("%s and %s are restored from the scenes' records.", MODEL, STATE)
                self._save_model(found, model_settings=settings, fitted_on=state.get("fitted_on"))
                return found
            if is_current:
                raise InputError(f"{self.out / MODEL} is damaged. Restore it, or pass --refit.")
        # Nothing says what that model was fitted with, but its class numbers are in use.
        previous = self.previous or (model if state.get("is_damaged") else None)
        executor = Executor(count_workers(self.order.resources), progress)
        examples = DatasetExamples(self.order, executor) if self.order.examples else None
        scenes = {
            name: scene for name, scene in self.scenes.items() if not self._is_known_cloud(name)
        }
        mosaics, problems = choose_scenes(
            list(scenes.values()),
            self.order,
            executor,
            previous,
            examples.lie_on if examples else bool,
        )
        if not mosaics:
            if examples:
                examples.refuse_if_unused()
            for name, scene in scenes.items():
                problem = problems.get(
                    scene.entry, InputError("No example lies on a readable scene.")
                )
                if not self._is_cloud(scene, problem):
                    self._fail(name, describe_error(problem))
            return None
        # A tile unlike the others may hold the only examples of a class.
        is_one_place = len({repr(mosaic.grid) for mosaic in mosaics.values()}) == 1
        if not self.order.refit and (is_one_place or not examples):
            mosaics = without_odd_scenes(mosaics, self.order, executor)
        logger.info("Fitting the shared model on %d scene(s).", len(mosaics))
        earlier = previous or model
        model = fit_across(list(mosaics.values()), previous, self.order, executor, examples)
        model = model.named(self.order.params)
        if earlier:
            check_merges(model, earlier, self.order.previous or self.out / MODEL)
        content = model.to_json().encode()
        if saved and saved != content:
            self.out.write(EARLIER_MODEL, saved)
            logger.info("The model that it replaces is kept as %s.", self.out / EARLIER_MODEL)
        self._save_model(model, model_settings=settings, fitted_on=sorted(mosaics))
        return FittedModel.model_validate_json(content)

    def _save_model(self, model: FittedModel, **state: object) -> None:
        self.workspace.confirm()
        # A kill between these must not leave the new model under the old settings.
        _write_state(self.out)
        self.out.write(MODEL, model.to_json().encode())
        _write_state(self.out, **state)

    def _recovered(self, saved: bytes) -> FittedModel | None:
        """The model that some scene was mapped with under these settings. Each has a copy."""
        used = {record.settings for record in self.records.values()}
        copies = ((self.out / name).read(MODEL) for name in self.records)
        models = filter(None, map(read_model, chain([saved], copies)))
        return next((model for model in models if self._settings_with(model) in used), None)

    def _settings_with(self, model: FittedModel | None) -> str:
        order = self.order
        return freshness_key(order.params, self.named, order.per_scene, model and model.to_json())

    def _is_current(self, name: str) -> bool:
        record, folder = self.records.get(name), self.out / name
        if record and record.settings == self.settings and not record.is_cloudy:
            with suppress(OSError):
                return (
                    self._has_same_inputs(name)
                    and record.is_whole(folder, self.order.params.output.report)
                    and not record.damaged(folder, self.hashes)
                    and record.metrics(folder) is not None
                )
        return False

    def _is_known_cloud(self, name: str) -> bool:
        record = self.records.get(name)
        if record and record.is_cloudy and record.settings == self._settings_with(None):
            with suppress(OSError):
                return self._has_same_inputs(name)
        return False

    def _has_same_inputs(self, name: str) -> bool:
        scene, record = self.scenes[name], self.records[name]
        if (record.entry, record.members) != (scene.entry, [each.entry for each in scene.members]):
            return False
        inputs = self._hash_inputs(scene, record.inputs)
        return inputs == record.inputs and all(inputs.values())

    def _hash_inputs(self, scene: Scene, others: Iterable[str]) -> dict[str, str | None]:
        # A signed address is recorded without its signature, which reading it needs.
        located = {_relative(source, scene.root): source for source in scene.sources}
        listed = {redact(url): stamp for url, stamp in scene.catalogue_stamps().items()}
        files = dict.fromkeys((*scene.files, *located, *others))
        return {
            f: listed.get(f) or self.hashes.of(located.get(f) or _located(f, scene.root))
            for f in files
        }

    def _elsewhere(self, scene: Scene, sources: Iterable[str]) -> list[str]:
        """The sources outside the scene's own file or folder, such as those of a VRT."""
        params = self.order.params.input
        mask = files_of(params.area) + files_of(params.mask)
        others = (with_slashes(source) for source in sources if source not in mask)
        inside = tuple(f"{part.location}/" for part in scene.parts)
        outside = (other for other in others if not other.startswith(inside))
        return [_relative(other, scene.root) for other in outside]

    def _fail(self, name: str, problem: str) -> None:
        logger.error("%s failed: %s", self.scenes[name].entry, problem)
        self.failures[name] = redact(problem).replace(f"{self.scenes[name].root}/", "")

    def _row(self, name: str) -> Row:
        scene, record = self.scenes.get(name), self.records.get(name)
        entry = scene.entry if scene else self.records[name].entry
        taken = record.date if record else (scene and scene.date) or date_in([entry])
        if name in self.failures:
            return Row(name, entry, taken, "failed", self.failures[name])
        if self.records[name].is_cloudy:
            return Row(name, entry, taken, "cloudy", "It has no clear pixel.")
        # A removed scene's classes mean what the others' do only while the settings hold.
        if scene is None and self.records[name].settings != self.settings:
            return Row(name, entry, taken, "removed", "It was mapped with earlier settings.")
        if (metrics := self.records[name].metrics(self.out / name)) is None:
            status: Status = "failed" if scene else "removed"
            return Row(name, entry, taken, status, f"Its {METRICS} is damaged or missing.")
        return Row.measured(
            name, entry, taken, metrics, scene is None, self.records[name].footprint
        )


@contextmanager
def open_dataset(order: ReprocessRequest) -> Iterator[Dataset]:
    """List the scenes, and hold `out` for as long as they are mapped."""
    out = folder_at(order.out)
    named = [file for files in _named_files(order).values() for file in files]
    params = with_area_of_search([order.scenes], order.params.input)
    order = replace(order, params=order.params.model_copy(update={"input": params}))
    scenes = grouped(find_scenes(order.scenes, str(out), named, params), order.group_by, params)
    if not scenes:
        logger.warning("Found no scene in %s.", redact(order.scenes))
    with open_workspace(out) as workspace:
        records = read_records(out)
        _claim(out, has_records=bool(records))
        folders = name_folders(scenes, records, OWN_FILES)
        hashes = ContentHashes(workspace.folder / "hashes")
        yield Dataset(order, out, workspace, hashes, folders, records)


def reprocess(order: ReprocessRequest, progress: Progress = no_progress) -> Summary:
    """What `fuzzyseg reprocess` does."""
    with open_dataset(order) as dataset:
        dataset.settle_model(progress)
        for at, name in enumerate(stale := dataset.stale(), 1):
            logger.info("Mapping %s (%d of %d)", dataset.scenes[name].entry, at, len(stale))
            with dataset.carrying_on(name):
                dataset.map_scene(name, partial(run, progress=progress))
        return dataset.summarise()


def _relative(location: str, root: str) -> str:
    """So that a record holds in a clone. Nothing leads from a folder to a URL or another drive."""
    with suppress(ValueError):
        if "://" not in location + root:
            return with_slashes(os.path.relpath(location, root))
    return redact(location)


def _located(name: str, root: str) -> str:
    return name if "://" in name or Path(name).is_absolute() else f"{root}/{name}"


def _named_files(order: ReprocessRequest) -> dict[str, list[str]]:
    """A model counts by what it holds once it is loaded, and may be the dataset's own."""
    return named_files(order, tuple(key for key in ALL if key not in MODELS))


def _claim(out: Folder, has_records: bool) -> None:
    """Files with our names are ours only in a folder that we have marked."""
    start = json.dumps(GENERATOR, indent=1).encode().rstrip(b"\n}")
    if not is_signed(out, STATE) and not (has_records and is_cut_short(out.read(STATE), start)):
        Outputs(out, ledger=STATE).check(OWN_FILES)
        _write_state(out)


def _read_state(out: Folder) -> dict[str, object]:
    try:
        return dict(json.loads(out.read(STATE) or b""))
    except (ValueError, TypeError):
        return {"is_damaged": True}


def _write_state(out: Folder, **state: object) -> None:
    out.write(STATE, f"{json.dumps(GENERATOR | state, indent=1)}\n".encode())
