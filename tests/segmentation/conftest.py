import numpy as np
import pytest

from benchmarks.scenes import spectral_scene


@pytest.fixture
def holed():
    """Three noisy bands of three classes, with nodata in a patch and in one band alone."""
    image = spectral_scene((45, 61), bands=3, classes=3, width=6)[0].astype(np.float64)
    image[:, 14:18, 21:25] = np.nan
    image[:, 30, 7] = np.nan
    return image
