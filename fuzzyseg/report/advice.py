"""Settings written as options that work when they are pasted onto the command that was run."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

from fuzzyseg.errors import InputError
from fuzzyseg.legend import name_key
from fuzzyseg.model import FittedModel
from fuzzyseg.params import Params
from fuzzyseg.params.command import Command
from fuzzyseg.params.loading import parse_settings, with_overrides
from fuzzyseg.params.unused import FITTING, unused_settings

CLASSES = "segment.classes"


@dataclass(frozen=True)
class Advice:
    command: Command
    params: Params
    model: FittedModel
    model_is_fixed: bool
    """Whether running the command again would use the same model, whatever the settings."""
    is_change: bool

    def options(self, remedies: Iterable[str]) -> list[str]:
        """For each `KEY=VALUE` that the command would accept and act on."""
        changes = ([remedy, *self._companions(remedy.split("=")[0])] for remedy in remedies)
        return [" ".join(map(self._written, each)) for each in changes if self._works(each)]

    def needs_new_fit(self, remedies: Iterable[str]) -> bool:
        """Whether `--model` stands in the way of some of them."""
        is_saved = self.model_is_fixed and not self.is_change
        return is_saved and any(remedy.startswith(FITTING) for remedy in remedies)

    def colours(self, colours: Sequence[str]) -> str:
        """The option that gives the map's classes these colours."""
        legend = numbered = self.model.legend
        if self._merges_by_name:
            # Settings then count the classes as they are before that merge.
            numbered = self.model.naming.model_copy(update={"names": {}}).legend(self.model.classes)
        colour_of = dict(zip((group[0] for group in legend.groups), colours, strict=True))
        entries = (
            f"{number}: '{colour_of[group[0]]}'"
            for number, group in zip(numbered.numbers, numbered.groups, strict=True)
            if group[0] in colour_of
        )
        return self._written(f"output.colours={{{', '.join(entries)}}}")

    def in_note(self, note: str) -> Markup:
        """A note that says "Set KEY=VALUE to …", with the option to paste instead."""
        if not (found := re.search(r"\b([Ss])et ([a-z]+\.[a-z_]+=\w+)(?= (?:to|if) )", note)):
            return escape(note)
        return Markup('{}{} <code class="paste">{}</code>{}').format(
            note[: found.start()],
            "Add" if found[1] == "S" else "add",
            self._written(found[2]),
            note[found.end() :],
        )

    @property
    def _merges_by_name(self) -> bool:
        names = self.params.output.names.values()
        return len(set(map(name_key, names))) < len(names)

    def _companions(self, key: str) -> Iterator[str]:
        """The other settings that must change with this one, or the run would be refused."""
        clean_up, output = self.params.postprocess, self.params.output
        if key == "postprocess.min_size" and clean_up.rejudge:
            yield "postprocess.rejudge=false"
        refits = key.startswith((*FITTING, "input")) and not self.model_is_fixed
        if self.model.review or not refits:
            return
        # A new fit numbers its classes anew, so what was said of the old numbers no longer holds.
        if clean_up.merge:
            yield "postprocess.merge=null"
        renumbers = key == CLASSES or clean_up.merge or self._merges_by_name
        if renumbers:
            by_number = {"output.names": output.names, "output.colours": output.colours}
            by_number |= {"postprocess.target": clean_up.target}
            yield from (f"{name}=null" for name, value in by_number.items() if value)

    def _works(self, settings: Sequence[str]) -> bool:
        key = settings[0].split("=")[0]
        if key.startswith(FITTING) and self.model_is_fixed:
            return False
        if key == CLASSES and self._has_set_classes:
            return False
        if self._is_ct and key.startswith(("features.", "segment.method")):
            return False
        if self._is_ct and key.startswith("segment.") and self.params.segment.start != "hounsfield":
            return False  # The preset was taken by default, which any such setting would end.
        try:
            changed = with_overrides(self.params, parse_settings(settings))
        except InputError:
            return False
        # A setting that returns to its default is never reported, so both states are asked.
        has_examples = bool(self.model.review)
        return not any(
            key in re.split(r"[, ]", note)
            for params in (self.params, changed)
            for note in unused_settings(params, "files", has_examples=has_examples)
        )

    @property
    def _has_set_classes(self) -> bool:
        """Whether the command, a preset or a file of the user's relies on the number of classes."""
        params = self.params
        given = params.segment.centres, params.features.spots, params.postprocess.corrections
        return self.is_change or self._is_ct or any(given)

    @property
    def _is_ct(self) -> bool:
        """Tissues placed by Hounsfield units allow no other classes, no features and no `hmrf`."""
        return self.model.settings.start == "hounsfield"

    def _written(self, setting: str) -> str:
        key, value = setting.split("=", 1)
        if option := self.command.option_for(key):
            return f"{option} {value}"
        return f"--set {quoted(setting)}"


def quoted(word: str) -> str:
    """For a shell. Double quotes are the only ones that sh, cmd and PowerShell all understand."""
    if re.search(r'["$`\\!]', word):
        return shlex.quote(word)
    return word if re.fullmatch(r"[\w.=/:-]+", word) else f'"{word}"'
