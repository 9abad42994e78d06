"""Parameters that clean the map without segmenting again."""

from fuzzyseg.params.section import Section


class PostprocessParams(Section):
    pass
