"""What the page can do to the examples and their classes. Each action is saved at once."""

import json
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fuzzyseg.commands.label import class_list
from fuzzyseg.commands.label.class_list import checked_name, colour_for, find
from fuzzyseg.commands.label.examples_file import Edit, ExamplesFile, Rows, stamp_of
from fuzzyseg.errors import InputError
from fuzzyseg.examples.class_file import PageClass, class_file_of
from fuzzyseg.examples.examples import Examples
from fuzzyseg.examples.reading import read_examples
from fuzzyseg.geometry.box import Triple
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.legend import name_key
from fuzzyseg.params import Params


@dataclass(frozen=True)
class Snapshot:
    """The files as they were at one moment."""

    rows: Rows
    classes: list[PageClass]
    read_only: list[Examples]
    """Those of the files that come before the one that is saved to."""
    revision: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Action:
    edit: Edit = field(default_factory=Edit)
    old_class: PageClass | None = None
    new_class: PageClass | None = None
    """It replaces `old_class`. With only one of the two, a class is added or removed."""
    place: int | None = None
    """In the list, for a class that is added."""


class Editor:
    """Its actions return a token for `undo`."""

    def __init__(self, locations: Sequence[str], grid: Grid, params: Params) -> None:
        *self.others, last = locations
        self.grid, self.params = grid, params
        self._other_stamps: list[tuple] | None = None
        self._read_only = self._read_others()
        self.file = ExamplesFile(last, grid, params.evaluate)
        self.classes_path = class_file_of(last)
        self._lock, self._undoing = threading.RLock(), dict[str, Action]()
        self._stamps: list[tuple] = []
        rows = self.current().rows
        self.is_accuracy_sample = rows.is_accuracy_sample
        if self.is_accuracy_sample and not rows.pixels:
            raise InputError(
                f"No point of the accuracy sample {self.file.path.name} lies on this scene. Give "
                "the input of the run that drew it."
            )

    def current(self) -> Snapshot:
        with self._lock:
            if (stamps := self._stamps_now()) != self._stamps:
                self._snapshot, self._stamps = self._snapshot_of(self.file.read()), stamps
            return self._snapshot

    def mark(self, pixel: Triple, name: str, key: str | None = None) -> str:
        """Give a class to the row with that key, or to those at the pixel, or else to a new one."""

        def plan(now: Snapshot) -> Action:
            rows, own = now.rows, _class_called(name, now).name
            here = [rows.keys[at] for at, place in rows.pixels.items() if place == pixel]
            here = [key] if key and key in here else here
            if not here and self.is_accuracy_sample:
                raise InputError(
                    "An accuracy sample takes no new points, or it would not be random."
                )
            cells, others = rows.classes.cells_for(own)
            updated = {rows.keys[at]: each for at, each in others.items()}
            added = () if here else ((pixel, cells),)
            return Action(Edit(updated | dict.fromkeys(here, cells), added=added))

        return self._act(plan)

    def delete(self, key: str) -> str:
        return self._act(lambda now: Action(self._without([key], now.rows)))

    def add_class(self, name: str) -> str:
        def plan(now: Snapshot) -> Action:
            checked = checked_name(name, now.classes)
            now.rows.classes.cells_for(checked)  # Refuses a name that the file cannot hold.
            return Action(
                new_class=PageClass(name=checked, colour=colour_for(checked, now.classes))
            )

        return self._act(plan)

    def change_class(self, name: str, new_name: str | None, colour: str | None) -> str:
        def plan(now: Snapshot) -> Action:
            rows, old = now.rows, _class_called(name, now)
            new = PageClass(name=old.name, colour=colour or old.colour)
            if new_name is None:
                return Action(Edit(), old, new)
            _check_is_editable(old, now)
            checked = checked_name(new_name, [each for each in now.classes if each != old])
            cells, updated = rows.classes.cells_for(checked, was=old.name)
            members = rows.classes.rows_of(old.name)
            updated = updated | dict.fromkeys(members, cells) if members else {}
            edit = Edit({rows.keys[at]: each for at, each in updated.items()})
            return Action(edit, old, new.model_copy(update={"name": checked}))

        return self._act(plan)

    def remove_class(self, name: str) -> str:
        def plan(now: Snapshot) -> Action:
            _check_is_editable(old := _class_called(name, now), now)
            keys = [now.rows.keys[at] for at in now.rows.classes.rows_of(old.name)]
            return Action(self._without(keys, now.rows), old)

        return self._act(plan)

    def undo(self, token: str) -> str:
        """Undoing the token that this returns does the action again."""
        with self._lock:
            if token not in self._undoing:
                raise InputError("That step can no longer be undone.")
            redo = self._act(lambda _: self._undoing[token])
            del self._undoing[token]
            return redo

    def _without(self, keys: Sequence[str], rows: Rows) -> Edit:
        if self.is_accuracy_sample:
            return Edit(dict.fromkeys(keys, rows.classes.cells_for(None)[0]))
        return Edit(removed=tuple(keys))

    def _act(self, plan: Callable[[Snapshot], Action]) -> str:
        with self._lock, self.file.locked():
            # File times are too coarse to prove that nothing has changed.
            self._stamps = []
            now = self._snapshot_of(self.file.read())
            action, classes = plan(now), list(now.classes)
            rows, inverse = self.file.apply(action.edit, now.rows)
            place = len(classes) if action.place is None else action.place
            for each in filter(None, (action.old_class, action.new_class)):
                if (at := find(classes, each.name)) is not None:
                    del classes[(place := at)]
            if action.new_class:
                classes.insert(place, action.new_class)
            class_list.write_classes(self.classes_path, classes)
            token = uuid.uuid4().hex
            self._undoing[token] = Action(inverse, action.new_class, action.old_class, place)
            self._snapshot, self._stamps = self._snapshot_of(rows), self._stamps_now()
            return token

    def _stamps_now(self) -> list[tuple]:
        return [
            stamp_of(each) for each in (*self.others, self.file.location, str(self.classes_path))
        ]

    def _read_others(self) -> list[Examples]:
        if (stamps := list(map(stamp_of, self.others))) != self._other_stamps:
            self._read_only = [
                read_examples(p, self.grid, self.params.evaluate) for p in self.others
            ]
            self._other_stamps = stamps
        return self._read_only

    def _snapshot_of(self, rows: Rows) -> Snapshot:
        read_only = self._read_others()
        names = [name for each in read_only for name in each.names]
        names += filter(None, rows.classes.names)
        colours = {name_key(str(key)): each for key, each in self.params.output.colours.items()}
        if rows.is_accuracy_sample and not self.classes_path.exists():
            mapped = _named_classes(self.file.path.with_name("metrics.json"))
            names, colours = (
                [*mapped, *names],
                {name_key(n): c for n, c in mapped.items()} | colours,
            )
        return Snapshot(
            rows, class_list.listed_classes(self.classes_path, names, colours), read_only
        )


def _class_called(name: str, now: Snapshot) -> PageClass:
    if (at := find(now.classes, name)) is None:
        raise InputError(f"The class {name!r} has been renamed or removed. Pick one again.")
    return now.classes[at]


def _check_is_editable(own: PageClass, now: Snapshot) -> None:
    for examples in now.read_only:
        if name_key(own.name) in map(name_key, examples.names):
            raise InputError(f"{own.name!r} comes from {examples.name}, which the page only reads.")


def _named_classes(metrics: Path) -> dict[str, str]:
    """The names and colours of the map that a sample was drawn from, if it is still beside it."""
    with suppress(OSError, ValueError, KeyError):
        entries = json.loads(metrics.read_bytes())["classes"]
        return {e["name"]: e["colour"] for e in entries if e["name"] != f"class {e['class']}"}
    return {}
