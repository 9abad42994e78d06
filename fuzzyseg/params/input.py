"""Parameters that decide which pixels are read."""

from fuzzyseg.params.section import Section


class InputParams(Section):
    pass
