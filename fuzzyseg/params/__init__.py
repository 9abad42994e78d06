"""The one typed model behind `params.yaml`, `--set`, the Python API and the reference page."""

from pydantic import Field

from fuzzyseg.params.clustering import DenoiseParams, NormalizeParams, SegmentParams
from fuzzyseg.params.evaluate import EvaluateParams
from fuzzyseg.params.features import ChangeParams, FeatureParams
from fuzzyseg.params.input import InputParams
from fuzzyseg.params.output import OutputParams
from fuzzyseg.params.postprocess import PostprocessParams
from fuzzyseg.params.project import ProjectParams
from fuzzyseg.params.section import Section


class Params(Section):
    seed: int = Field(0, ge=0)
    """Seeds the sample and the starts."""
    input: InputParams = InputParams()
    denoise: DenoiseParams = DenoiseParams()
    change: ChangeParams = ChangeParams()
    features: FeatureParams = FeatureParams()
    normalize: NormalizeParams = NormalizeParams()
    segment: SegmentParams = SegmentParams()
    postprocess: PostprocessParams = PostprocessParams()
    evaluate: EvaluateParams = EvaluateParams()
    output: OutputParams = OutputParams()
    # Left out of dumps, and so of fingerprints: where a file lies decides nothing about a map.
    project: ProjectParams = Field(ProjectParams(), exclude=True)
