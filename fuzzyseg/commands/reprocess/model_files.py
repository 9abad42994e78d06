"""A dataset's `model.json`, and `dataset.json`, which says what that model was fitted with."""

import json
import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import chain

from fuzzyseg.chain.delivery import MODEL
from fuzzyseg.chain.merging import read_model, renamed
from fuzzyseg.commands.reprocess.damage import is_cut_short
from fuzzyseg.errors import InputError
from fuzzyseg.model import FittedModel
from fuzzyseg.params import Params
from fuzzyseg.store.folders import Folder
from fuzzyseg.store.locking import Confirm
from fuzzyseg.store.publish import Outputs, is_signed
from fuzzyseg.store.result_zarr import GENERATOR

STATE = "dataset.json"
EARLIER_MODEL = "earlier-model.json"

logger = logging.getLogger("fuzzyseg")


@dataclass(frozen=True)
class ModelFiles:
    out: Folder
    confirm: Confirm

    def claim(self, names: Collection[str], has_scenes: bool) -> None:
        """Files with these names are ours only in a folder that `dataset.json` marks as ours."""
        start = json.dumps(GENERATOR, indent=1).encode().rstrip(b"\n}")
        is_damaged = has_scenes and is_cut_short(self.out.read(STATE), start)
        if not (is_signed(self.out, STATE) or is_damaged):
            Outputs(self.out, ledger=STATE).check(names)
            self._write_state()

    def saved(self) -> FittedModel | None:
        return read_model(self.out.read(MODEL))

    def state(self) -> dict[str, object]:
        try:
            return dict(json.loads(self.out.read(STATE) or b""))
        except (ValueError, TypeError):
            return {"is_damaged": True}

    def fitted_with(
        self,
        settings: str,
        params: Params,
        copies: Iterable[bytes | None],
        is_in_use: Callable[[FittedModel], bool],
    ) -> FittedModel | None:
        """The saved model, under the class names of `params`, if it was fitted with `settings`.

        If either file is damaged, a model that `is_in_use` is sought among the scenes' `copies`.
        """
        content, state = self.out.read(MODEL), self.state()
        if content is None or state.get("model_settings", settings) != settings:
            return None
        if "model_settings" in state and (model := read_model(content)):
            if (named := renamed(model, params)) != model:
                self.out.write(MODEL, named.to_json().encode())
            return named
        models = filter(None, map(read_model, chain([content], copies)))
        if found := next(filter(is_in_use, models), None):
            logger.warning("%s and %s are restored from the scenes' records.", MODEL, STATE)
            self._write(found, settings, state.get("fitted_on"))
        elif "model_settings" in state:
            raise InputError(f"{self.out / MODEL} is damaged. Restore it, or pass --refit.")
        return found

    def replace(self, model: FittedModel, settings: str, fitted_on: list[str]) -> FittedModel:
        """Save a new fit, and keep the one before. Returns it as later runs will read it."""
        content, earlier = model.to_json().encode(), self.out.read(MODEL)
        if earlier and earlier != content:
            self.out.write(EARLIER_MODEL, earlier)
            logger.info("The model that it replaces is kept as %s.", self.out / EARLIER_MODEL)
        self._write(model, settings, fitted_on)
        return FittedModel.model_validate_json(content)

    def _write(self, model: FittedModel, settings: str, fitted_on: object) -> None:
        self.confirm()
        # A kill between these must not leave the new model under the old settings.
        self._write_state()
        self.out.write(MODEL, model.to_json().encode())
        self._write_state(model_settings=settings, fitted_on=fitted_on)

    def _write_state(self, **state: object) -> None:
        self.out.write(STATE, f"{json.dumps(GENERATOR | state, indent=1)}\n".encode())
