"""How a job was asked for, which decides the advice that can be added to it."""

from dataclasses import dataclass

from fuzzyseg.redaction import from_working_folder

PARAMETER_OF = {
    "classes": "segment.classes",
    "method": "segment.method",
    "area": "input.area",
    "bands": "input.bands",
    "nodata": "input.nodata",
}
"""The options that stand for a parameter."""


@dataclass(frozen=True)
class Command:
    options: tuple[str, ...] = ()
    """Those that were given, of the ones in `PARAMETER_OF`."""
    in_dataset: bool = False
    """Whether the scene is one of those that `reprocess` maps."""
    refits: bool = False
    """Whether the given model is the command's own, which other settings would fit again."""

    def option_for(self, key: str) -> str | None:
        """The option that gave a parameter. `--set` would contradict it, and be refused."""
        return next((f"--{name}" for name in self.options if PARAMETER_OF.get(name) == key), None)

    def for_sharing(self, text: str) -> str:
        """A dataset's records go to the whole team, where this machine's folders mean nothing."""
        return from_working_folder(text) if self.in_dataset else text
