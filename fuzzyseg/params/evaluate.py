"""Parameters of the comparison with truth."""

from fuzzyseg.params.section import Section


class EvaluateParams(Section):
    pass
