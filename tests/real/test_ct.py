"""Real CT slices, as a user first runs them."""

import csv

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fuzzyseg
from fuzzyseg.chain.merging import renamed
from fuzzyseg.execute.executor import Executor
from fuzzyseg.fitting.training import Training
from fuzzyseg.io import open_mosaic
from fuzzyseg.params import Params
from tests.real.scenes import shipped_dicom
from tests.segmentation.covers import command

SPINE, HEAD = shipped_dicom("CT_small"), shipped_dicom("J2K_pixelrep_mismatch")
TISSUES = ("air", "soft tissue", "bone")


@pytest.mark.parametrize("scan", [SPINE, HEAD], ids=["spine", "head"])
def test_a_ct_gives_named_tissues_with_no_option(scan, tmp_path):
    command("run", str(scan), "--out", str(tmp_path))

    with (tmp_path / "classes.csv").open(encoding="utf-8-sig") as file:
        names = tuple(row["name"] for row in csv.DictReader(file))
    assert tuple(name for name in names if name != "fat") == TISSUES
    preset = fuzzyseg.segment(scan, len(names), preset="ct")
    assert_array_equal(fuzzyseg.segment(scan).labels, preset.labels)


@pytest.mark.parametrize("levels", [(-1000, 50, 700), (-1000, -100, 50, 700)])
def test_fat_is_a_class_only_if_the_scan_has_any(levels):
    tissue = np.broadcast_to(np.arange(48) * len(levels) // 48, (8, 48, 48))
    values = np.random.default_rng(0).normal(np.take(levels, tissue), 15)

    result = fuzzyseg.segment(nibabel.Nifti1Image(values, np.eye(4)))

    assert_array_equal(result.labels, tissue + 1)
    assert ("fat" in result.model.legend.names) == (-100 in levels)


def test_spongy_bone_is_bone_and_an_aorta_with_contrast_is_not():
    labels = fuzzyseg.segment(SPINE, preset="ct").labels
    # Model-labelled, from a picture of the slice.
    vertebral_body, aorta, muscle = np.s_[12:38, 48:70], np.s_[:16, 82:104], np.s_[85:110, 70:]

    assert np.mean(labels[vertebral_body] == 3) > 0.7
    assert np.mean(labels[aorta] == 2) > 0.8
    assert np.all(labels[muscle] == 2)


def test_four_classes_add_fat_and_names_can_be_replaced():
    model = fuzzyseg.fit(SPINE, 4, preset="ct", names={1: "lung"})

    assert model.legend.names == ("lung", "fat", "soft tissue", "bone")
    assert renamed(model, Params()).legend.names == ("air", "fat", "soft tissue", "bone")


@pytest.mark.parametrize("options", [{"classes": 3}, {"method": "flicm"}], ids=str)
def test_a_ct_is_clustered_when_the_user_says_how(options):
    model = fuzzyseg.fit(SPINE, **options)

    assert model.history and model.legend.names[0] == "class 1"
    assert "--preset ct" in model.notes[-1]


@pytest.mark.parametrize("classes", [None, 5])
def test_a_refit_keeps_the_kind_of_the_earlier_models_classes(classes):
    earlier = fuzzyseg.fit(SPINE, classes)
    later = Training.start([open_mosaic([SPINE])], Params(), Executor()).fit(previous=earlier)

    assert later.legend.names == earlier.legend.names


def test_neither_an_mri_nor_a_sea_bed_is_taken_for_a_ct():
    coast = np.random.default_rng(0).normal(np.where(np.arange(64) < 32, -900, 30), 20, (64, 64))

    for image in (shipped_dicom("MR_small"), coast):
        model = fuzzyseg.fit(image)
        assert model.history and not any("CT" in note for note in model.notes)
