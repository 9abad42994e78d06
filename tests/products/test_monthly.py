import numpy as np
from numpy.testing import assert_array_equal

import fuzzyseg
from tests.products import downloads as made


def test_a_model_of_months_opens_products_month_by_month(tmp_path):
    for day in ("20230701", "20230801"):
        made.cogs(tmp_path, day)
    model = fuzzyseg.fit(tmp_path, classes=3, composite="monthly")
    told = model.predict(tmp_path, composite="monthly").labels
    assert_array_equal(model.predict(tmp_path).labels, told)
    assert set(np.unique(told)) == {1, 2, 3}
