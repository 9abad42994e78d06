"""The clustering methods. They compute on arrays, and know nothing of files or tiles."""

from fuzzyseg.geometry.grid import Grid
from fuzzyseg.kernels import CPU, Backend
from fuzzyseg.methods.base import Method
from fuzzyseg.methods.blended import EnFcm, FcmS, FcmS1, FcmS2
from fuzzyseg.methods.fcm import Fcm, KMeans
from fuzzyseg.methods.fgfcm import FgFcm
from fuzzyseg.methods.flicm import Flicm
from fuzzyseg.methods.frfcm import FrFcm
from fuzzyseg.methods.hmrf import Hmrf
from fuzzyseg.methods.smooth import Smooth
from fuzzyseg.methods.superpixel import Superpixel
from fuzzyseg.params.clustering import MethodName, SegmentParams

METHODS: dict[MethodName, type[Method]] = {
    "hmrf": Hmrf,
    "flicm": Flicm,
    "fcm": Fcm,
    "fcm_s": FcmS,
    "fcm_s1": FcmS1,
    "fcm_s2": FcmS2,
    "enfcm": EnFcm,
    "fgfcm": FgFcm,
    "frfcm": FrFcm,
    "smooth": Smooth,
    "superpixel": Superpixel,
    "kmeans": KMeans,
}


def method_for(settings: SegmentParams, grid: Grid, backend: Backend = CPU) -> Method:
    return METHODS[settings.method](settings, grid, backend)
