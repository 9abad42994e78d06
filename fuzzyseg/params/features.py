"""Parameters of the steps before clustering."""

from fuzzyseg.params.section import Section


class FeatureParams(Section):
    pass
