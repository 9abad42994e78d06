import numpy as np
import pytest

from fuzzyseg.execute.executor import Executor
from fuzzyseg.export import export_map, file_names
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.naming import Naming
from fuzzyseg.params import Params
from fuzzyseg.params.output import OutputParams
from fuzzyseg.store.layers import ClassMap, MemoryLayer


@pytest.fixture
def export(tmp_path_factory):
    """Exports a random map of three classes; gives its folder, labels and memberships."""

    def run(grid, tile=300, workers=1, **options):
        rng = np.random.default_rng(0)
        memberships = rng.integers(1, 9, (3, *grid.shape)).astype(np.float32)
        memberships /= memberships.sum(axis=0)
        labels = memberships.argmax(axis=0).astype(np.uint8) + 1
        labels[..., :3, :5] = memberships[..., :3, :5] = 0
        layers = map(MemoryLayer, (labels, memberships.max(axis=0), memberships))
        class_map = ClassMap(Tiles.cubes(grid.shape, tile), 3, *layers)

        params, folder = OutputParams(**options), tmp_path_factory.mktemp("carte é")
        legend = Naming().with_params(3, Params(output=params)).legend(3)
        export_map(class_map, grid, legend, params, folder, Executor(workers))
        assert {path.name for path in folder.iterdir()} == set(file_names(grid, params))
        return folder, labels, memberships

    return run
