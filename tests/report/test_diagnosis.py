import json
from pathlib import Path

import numpy as np
import pytest

import fuzzyseg
from fuzzyseg.params.loading import parse_settings, read_preset, with_overrides
from fuzzyseg.report.diagnosis import Rating
from tests.report.scenes import noisy, regions, with_roads, write

SCENES = Path(__file__).parents[3] / "shared" / "scenes"
FCM = {"segment.method": "fcm"}


def faults(done):
    return {each.symptom: each.remedies for each in done.diagnosis.findings if each.rating}


def salted(image):
    return np.where(np.random.default_rng(2).random(image.shape) < 0.08, np.float32(2), image)


def dotted(truth):
    spots = truth.copy()
    for down, across in np.ndindex(3, 3):
        spots[down::12, across::12] = 3
    return spots


@pytest.mark.parametrize("sigma", [0.02, 0.1, 0.2])
def test_a_good_default_run_is_acceptable(report, sigma):
    assert faults(report(noisy(regions(), sigma))) == {}


@pytest.mark.parametrize("name", ["landsat5_amazon", "samson", "sar_bern", "sar_yellow_river"])
def test_default_runs_on_real_scenes_are_acceptable(report, name):
    if not (SCENES / name).exists():
        pytest.skip("the real scenes are not here")
    classes = len(json.loads((SCENES / name / "classes.json").read_text()))
    scene, truth = SCENES / name / "image.tif", SCENES / name / "truth.tif"
    assert faults(report(scene, {"segment.classes": classes}, truth=truth)) == {}


@pytest.mark.parametrize("method", ["hmrf", "flicm", "frfcm"])
def test_pure_noise_is_unusable_however_smooth_its_map(report, method):
    noise = np.random.default_rng(0).standard_normal((2, 96, 96)).astype(np.float32)
    diagnosis = report(noise, {"segment.method": method}).diagnosis
    assert diagnosis.rating == Rating.UNUSABLE
    assert "pure noise" in diagnosis.reason


def test_a_sound_part_is_acceptable(report):
    part = np.random.default_rng(0).normal(120, 4, (300, 300)).astype(np.float32)
    done = report(part, read_preset("industrial") | {"segment.classes": 2})
    assert len(np.unique(done.labels)) == 1
    assert faults(done) == {}


def test_one_small_target_in_noise_is_not_pure_noise(report):
    image = np.random.default_rng(0).standard_normal((700, 700)).astype(np.float32)
    image[300:312, 300:312] += 12
    settings = {"segment.classes": 2, "segment.centres": [0, 12]}
    assert "Pure noise" not in faults(report(image, settings))


@pytest.mark.parametrize(
    ("symptom", "image", "settings", "remedy"),
    [
        ("Fragments and specks", noisy(regions(), 0.2), FCM, "segment.method=hmrf"),
        (
            "A class made of noise",
            salted(noisy(regions(), 0.02)),
            FCM | {"denoise.impulse": "never"},
            "denoise.impulse=always",
        ),
        (
            "Blurred edges and lost lines",
            noisy(with_roads(regions())),
            {"features.median": 7},
            "features.median=0",
        ),
        (
            "Small targets missed",
            noisy(dotted(regions())),
            {"postprocess.min_size": 20},
            "postprocess.min_size=0",
        ),
        (
            "Weak memberships",
            noisy(regions()),
            FCM | {"segment.fuzziness": 12},
            "segment.fuzziness=2",
        ),
        (
            "Identical centres",
            noisy(regions(), 0.15),
            {"segment.method": "smooth", "segment.classes": 4},
            "segment.classes=3",
        ),
        (
            "An unfinished fit",
            noisy(regions(), 0.1),
            FCM | {"segment.centres": [0.1, 0.15, 0.3], "segment.max_rounds": 3},
            "segment.max_rounds=200",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and "=" not in value else "",
)
def test_a_symptom_names_a_setting_that_cures_it(report, symptom, image, settings, remedy):
    done = report(image, settings)
    assert done.diagnosis.rating > Rating.ACCEPTABLE
    assert faults(done)[symptom][0] == remedy
    for finding in done.diagnosis.findings:
        with_overrides(done.job.params, parse_settings(finding.remedies))

    assert symptom not in faults(report(image, settings | parse_settings([remedy])))


def test_a_swinging_history_is_called_oscillation(report):
    image = noisy(regions())
    model = fuzzyseg.fit(image, 3, method="fcm")
    swings = [
        model.history[0].model_copy(update={"objective": 1 + turn % 2, "centre_change": 0.05})
        for turn in range(12)
    ]
    swinging = model.model_copy(update={"history": tuple(swings), "converged": False})
    assert "segment.fuzziness=2.5" in faults(report(image, model=swinging))["Oscillation"]


def test_a_model_on_a_scene_in_other_units_is_unusable(report):
    image = noisy(regions())
    model = fuzzyseg.fit(image, 3)
    assert report(image, model=model).diagnosis.rating == Rating.ACCEPTABLE
    assert report(image + 5, model=model).diagnosis.rating == Rating.UNUSABLE


def test_a_model_that_finds_one_class_in_a_featureless_scene_is_acceptable(report):
    model = fuzzyseg.fit(noisy(regions(), 0.1), 3)
    assert faults(report(noisy(np.ones((96, 96), int), 0.1), model=model)) == {}


def test_a_tidy_map_of_the_wrong_thing_is_unusable(tmp_path, report):
    scene = write(tmp_path / "scene.tif", noisy(regions()))
    truth = write(tmp_path / "truth.tif", (np.indices((128, 128))[0] // 4 % 3).astype(np.uint8))
    diagnosis = report(scene, truth=truth).diagnosis
    assert diagnosis.rating == Rating.UNUSABLE
    assert "kappa" in diagnosis.reason
