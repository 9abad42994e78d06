"""A dataset being brought up to date: its model, then its stale scenes, then its summary."""

import logging
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from itertools import chain

from fuzzyseg.chain.delivery import MODEL
from fuzzyseg.chain.merging import check_merges
from fuzzyseg.chain.named_files import ALL, BEFORE_LABELLING, MODELS, hash_files, named_files
from fuzzyseg.chain.request import Request, open_for_refit
from fuzzyseg.chain.run import run
from fuzzyseg.commands.reprocess.damage import is_cut_short, set_aside, sizes_and_hashes
from fuzzyseg.commands.reprocess.dates import date_in, date_of
from fuzzyseg.commands.reprocess.grouping import grouped
from fuzzyseg.commands.reprocess.model_files import EARLIER_MODEL, STATE, ModelFiles
from fuzzyseg.commands.reprocess.records import (
    RECORD_START,
    SCENE_RECORD,
    SceneRecord,
    name_folders,
    outputs_in,
    read_records,
)
from fuzzyseg.commands.reprocess.request import ReprocessRequest
from fuzzyseg.commands.reprocess.scene_inputs import has_same_inputs, hash_inputs, sources_elsewhere
from fuzzyseg.commands.reprocess.scenes import Scene, find_scenes
from fuzzyseg.commands.reprocess.shared_model import fit_shared_model
from fuzzyseg.commands.reprocess.split_classes import footprint_of
from fuzzyseg.commands.reprocess.summary import Row, Status, Summary, flag_split_classes
from fuzzyseg.commands.reprocess.summary_files import PAGE, TABLE, TOTALS, write_summary
from fuzzyseg.commands.reprocess.zone_series import ZONE_TABLE, write_zone_table
from fuzzyseg.errors import InputError
from fuzzyseg.execute.executor import Progress, no_progress
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.locations import is_url
from fuzzyseg.io.products.area import with_area_of_search
from fuzzyseg.io.remote import PARALLEL_REQUESTS
from fuzzyseg.model import FittedModel
from fuzzyseg.params import Params
from fuzzyseg.params.unused import unused_settings
from fuzzyseg.redaction import redact
from fuzzyseg.store.folders import Folder, folder_at
from fuzzyseg.store.freshness import AFTER_LABELLING, freshness_key
from fuzzyseg.store.hashing import ContentHashes, fingerprint
from fuzzyseg.store.publish import METRICS, Outputs
from fuzzyseg.store.result_zarr import RESULT
from fuzzyseg.store.workspace import Workspace, open_workspace
from fuzzyseg.zones.reading import Zones, read_zones

OWN_FILES = (STATE, MODEL, EARLIER_MODEL, TABLE, PAGE, TOTALS, ZONE_TABLE)
NO_EXAMPLE = "No example lies on a readable scene."

logger = logging.getLogger("fuzzyseg")


@dataclass(eq=False, repr=False)
class Dataset:
    request: ReprocessRequest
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
        request, params = self.request, self.request.params
        self.named = named = hash_files(_named_files(request), self.hashes)
        self.previous = FittedModel.load(request.previous) if request.previous else None
        if request.model:
            self.model = FittedModel.load(request.model)
        elif not request.per_scene:
            # Without the defaults, so that an upgrade never renumbers a dataset's classes.
            chosen = params.model_dump(exclude=AFTER_LABELLING, exclude_defaults=True)
            data = [digest for key in BEFORE_LABELLING for digest in named.get(key, ())]
            chosen |= params.evaluate.for_examples if request.examples else {}
            self.model = self._shared_model(fingerprint(chosen, data), progress)
        given = self.model.settings if self.model and request.model else None
        for note in unused_settings(params, "files", given, has_examples=bool(request.examples)):
            logger.warning(note)
        self.settings = self._settings_with(self.model or self.previous)

    def stale(self) -> list[str]:
        """The scenes that are new, changed, or without their whole result."""
        waiting = [name for name in self.scenes if name not in self.failures]
        # Each STAC item costs a request, and a search that has run for years lists hundreds.
        is_remote = any(map(is_url, chain(*(scene.sources for scene in self.scenes.values()))))
        with ThreadPoolExecutor(PARALLEL_REQUESTS if is_remote else 1) as pool:
            found = pool.map(lambda name: self._is_cloudy(name) or self._is_current(name), waiting)
            return [name for name, is_done in zip(waiting, found, strict=True) if not is_done]

    def map_scene(self, name: str, run: Callable[[Request], object]) -> None:
        """A group goes without a broken member, and so is stale again in the next run."""
        try:
            self._map_and_record(name, run)
        except InputError as error:
            if self._was_mapped_whole(name) or not self._leave_out_broken(name, error):
                raise
            if not (self._is_cloudy(name) or self._is_current(name)):
                self.map_scene(name, run)

    def _was_mapped_whole(self, name: str) -> bool:
        """Whether a map of all its members is there, which a poorer one must not replace."""
        record, members = self.records.get(name), self.scenes[name].members
        return bool(
            record
            and record.settings == self.settings
            and record.members == [member.entry for member in members]
        )

    def _leave_out_broken(self, name: str, error: Exception | None) -> bool:
        if rest := error and self.scenes[name].without_broken(error):
            self.scenes[name] = rest
        return bool(rest)

    def _map_and_record(self, name: str, run: Callable[[Request], object]) -> None:
        scene, folder = self.scenes[name], self.out / name
        if record := self.records.get(name):
            for damaged in record.damaged(folder, self.hashes):
                set_aside(folder, damaged)
        elif not is_cut_short(folder.read(SCENE_RECORD), RECORD_START):
            Outputs(folder).check([SCENE_RECORD])
        record = SceneRecord(
            entry=scene.entry,
            date=scene.date,
            # Hashed first, so that a file that is still growing counts as changed next time.
            inputs=hash_inputs(scene, self.hashes),
            settings=self.settings,
            outputs={},
            members=[member.entry for member in scene.members],
            is_period=scene.is_period,
        )
        try:
            self._map(scene, folder, record, run)
            self.mapped.add(name)
        except InputError as error:
            if not scene.is_all_cloud(error, self.request.params.input):
                raise
            record.settings, record.is_cloudy = self._settings_with(None), True
        record.save(folder)
        self.records[name] = record

    def _map(
        self, scene: Scene, folder: Folder, record: SceneRecord, run: Callable[[Request], object]
    ) -> None:
        """Map a scene, and complete its record."""
        request = self.request
        open_for = partial(scene.open, request.params.input)
        mosaic = open_for(self.model) if self.model else open_for_refit(open_for, self.previous)
        elsewhere = sources_elsewhere(scene, mosaic.sources, request.params.input)
        inputs = hash_inputs(scene, self.hashes, elsewhere) | record.inputs
        run(
            Request(
                mosaic,
                str(folder),
                request.params,
                request.resources,
                model=self.model,
                previous=None if self.model else self.previous,
                examples=None if self.model else request.examples,
                zones=self._zones_on(mosaic.grid),
                opened_from=scene.locations,
                identity="",
                hashes=self.hashes,
                applied=tuple(Params.model_fields),
                command=replace(request.command, in_dataset=True, refits=not request.model),
            )
        )
        record.inputs, record.outputs = inputs, outputs_in(folder)
        record.written = sizes_and_hashes(folder, [*record.outputs, RESULT], self.hashes)
        record.date = scene.date if scene.members else date_of(scene.entry, mosaic)
        record.footprint = footprint_of(mosaic.grid, is_dated=bool(record.date))

    def _zones_on(self, grid: Grid) -> Zones | None:
        """They need not reach every scene. The dates of one place share one reading of them."""
        if self.request.zones and not (self.zones and self.zones[0] == grid):
            field = self.request.params.output.zone_field
            self.zones = grid, read_zones(self.request.zones, grid, field)
        return self.zones[1] if self.zones else None

    @contextmanager
    def carrying_on(self, name: str) -> Iterator[None]:
        """Whatever goes wrong with one scene, the others are still mapped."""
        try:
            yield
        except Exception as error:
            self._fail(name, error)

    def summarise(self) -> Summary:
        rows = [self._row(name) for name in self.scenes | self.records]
        rows.sort(key=lambda row: row.date or date.max)
        if not self.request.per_scene:
            flag_split_classes(rows)
        per_scene, with_reports = self.request.per_scene, self.request.params.output.report
        summary = Summary(rows, self.mapped, per_scene, with_reports, found_nothing=not self.scenes)
        write_summary(summary, self.workspace.files)
        write_zone_table(rows, self.out, self.workspace.files)
        self.workspace.confirm()
        for path in self.workspace.files.iterdir():
            if (content := path.read_bytes()) != self.out.read(path.name):
                self.out.write(path.name, content)
        return summary

    def _shared_model(self, settings: str, progress: Progress) -> FittedModel | None:
        """None if no scene can be fitted on. Each has then failed, unless it is all cloud."""
        request, files = self.request, ModelFiles(self.out, self.workspace.confirm)
        used = {record.settings for record in self.records.values()}
        copies = ((self.out / name).read(MODEL) for name in self.records)
        if not request.refit and (
            model := files.fitted_with(
                settings, request.params, copies, lambda model: self._settings_with(model) in used
            )
        ):
            return model
        # With no state, nothing says how the saved model was fitted, but its numbers are in use.
        previous = self.previous or (files.saved() if files.state().get("is_damaged") else None)
        scenes = {name: scene for name, scene in self.scenes.items() if not self._is_cloudy(name)}
        fit = fit_shared_model(list(scenes.values()), request, previous, progress)
        problems = {name: fit.problems.get(scene.entry) for name, scene in scenes.items()}
        if [name for name, problem in problems.items() if self._leave_out_broken(name, problem)]:
            return self._shared_model(settings, progress)
        if fit.model is None:
            for name, scene in scenes.items():
                problem = fit.problems.get(scene.entry, InputError(NO_EXAMPLE))
                if not scene.is_all_cloud(problem, request.params.input):
                    self._fail(name, problem)
            return None
        if earlier := previous or files.saved():
            check_merges(fit.model, earlier, request.previous or self.out / MODEL)
        return files.replace(fit.model, settings, fit.fitted_on)

    def _settings_with(self, model: FittedModel | None) -> str:
        request = self.request
        return freshness_key(
            request.params, self.named, request.per_scene, model and model.to_json()
        )

    def _is_current(self, name: str) -> bool:
        record, folder = self.records.get(name), self.out / name
        if record and record.settings == self.settings and not record.is_cloudy:
            with suppress(OSError):
                return (
                    has_same_inputs(self.scenes[name], record, self.hashes)
                    and record.is_whole(folder, self.request.params.output.report)
                    and not record.damaged(folder, self.hashes)
                    and record.metrics(folder) is not None
                )
        return False

    def _is_cloudy(self, name: str) -> bool:
        """Whether an earlier run found no clear pixel in these same files."""
        record = self.records.get(name)
        if record and record.is_cloudy and record.settings == self._settings_with(None):
            return has_same_inputs(self.scenes[name], record, self.hashes)
        return False

    def _fail(self, name: str, error: Exception) -> None:
        self.failures[name] = self.scenes[name].describe(error)
        logger.error("%s failed: %s", self.scenes[name].entry, self.failures[name])

    def _row(self, name: str) -> Row:
        scene, record = self.scenes.get(name), self.records.get(name)
        entry = scene.entry if scene else self.records[name].entry
        taken = record.date if record else (scene and scene.date) or date_in([entry])
        left_out = scene.left_out if scene else ()
        if name in self.failures:
            return Row(name, entry, taken, "failed", self.failures[name])
        if self.records[name].is_cloudy:
            return Row(
                name, entry, taken, "cloudy", " ".join(("It has no clear pixel.", *left_out))
            )
        # A removed scene's classes mean what the others' do only while the settings hold.
        if scene is None and self.records[name].settings != self.settings:
            return Row(name, entry, taken, "removed", "It was mapped with earlier settings.")
        if (metrics := self.records[name].metrics(self.out / name)) is None:
            status: Status = "failed" if scene else "removed"
            return Row(name, entry, taken, status, f"Its {METRICS} is damaged or missing.")
        row = Row.measured(name, entry, taken, metrics, scene is None, self.records[name].footprint)
        if left_out:
            message = " ".join((*left_out, row.message)).strip()
            return replace(row, status="partial", message=message)
        return row


@contextmanager
def open_dataset(request: ReprocessRequest) -> Iterator[Dataset]:
    """List the scenes, and hold `out` for as long as they are mapped."""
    out = folder_at(request.out)
    named = [file for files in _named_files(request).values() for file in files]
    params = with_area_of_search([request.scenes], request.params.input)
    request = replace(request, params=request.params.model_copy(update={"input": params}))
    scenes = grouped(find_scenes(request.scenes, str(out), named, params), request.group_by, params)
    if not scenes:
        logger.warning("Found no scene in %s.", redact(request.scenes))
    with open_workspace(out) as workspace:
        records = read_records(out)
        ModelFiles(out, workspace.confirm).claim(OWN_FILES, has_scenes=bool(records))
        folders = name_folders(scenes, records, OWN_FILES)
        hashes = ContentHashes(workspace.folder / "hashes")
        yield Dataset(request, out, workspace, hashes, folders, records)


def reprocess(request: ReprocessRequest, progress: Progress = no_progress) -> Summary:
    """What `fuzzyseg reprocess` does."""
    with open_dataset(request) as dataset:
        dataset.settle_model(progress)
        for at, name in enumerate(stale := dataset.stale(), 1):
            logger.info("Mapping %s (%d of %d)", dataset.scenes[name].entry, at, len(stale))
            with dataset.carrying_on(name):
                dataset.map_scene(name, partial(run, progress=progress))
        return dataset.summarise()


def _named_files(request: ReprocessRequest) -> dict[str, list[str]]:
    """A model counts by what it holds once it is loaded, and may be the dataset's own."""
    return named_files(request, tuple(key for key in ALL if key not in MODELS))
