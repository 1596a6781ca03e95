"""Our own masks, after other tools have changed them."""

import nibabel
import numpy as np
import pytest
import SimpleITK

import cacscore
from cacscore.readers.masks import read_mask
from tests.support.data import read, refused


def relabelled(folder, values):
    """With our header kept, as nibabel's users do."""
    ours = nibabel.load(folder / "calcium.nii.gz")
    table = np.pad(np.uint8(values), (1, 7))
    nibabel.save(
        nibabel.Nifti1Image(table[np.asarray(ours.dataobj)], ours.affine, ours.header),
        folder / "theirs.nii.gz",
    )
    return folder / "theirs.nii.gz"


def test_stated_values_prevail_over_a_header_that_outlived_its_labels(tmp_path, heart_file):
    first = cacscore.score(heart_file, tmp_path, outputs="mask")
    mask = relabelled(tmp_path, (1, 1, 2, 3))
    again = cacscore.score(heart_file, mask=mask, mask_labels="orcascore")
    for vessel in ("LM_LAD", "LCX", "RCA"):
        assert again.vessels[vessel] == first.vessels[vessel]
    with refused("bad-mask", "may hold orcascore"):
        read_mask(mask, read(heart_file), "orcascore", in_a_set=True)


@pytest.mark.parametrize("scheme", ["orcascore", "binary"])
def test_an_edit_in_our_values_is_not_read_in_others(tmp_path, heart_file, scheme):
    cacscore.score(heart_file, tmp_path, outputs="mask")
    mask = relabelled(tmp_path, (1, 2, 0, 4))
    with refused("bad-mask", "Leave out"):
        cacscore.score(heart_file, mask=mask, mask_labels=scheme)
    assert read_mask(mask, read(heart_file), scheme, in_a_set=True).values.max() == 4


def test_a_set_reads_an_edited_mask_on_which_both_schemes_agree(tmp_path, heart_file):
    cacscore.score(heart_file, tmp_path, outputs="mask")
    mask, scan = relabelled(tmp_path, (1, 2, 0, 4)), read(heart_file)
    assert read_mask(mask, scan, "1=LM,2=LAD,3=LCX,4=RCA", in_a_set=True).values.max() == 4


def test_an_overridden_refusal_outlives_an_editor(tmp_path, heart_file):
    image = nibabel.load(heart_file)
    flipped, mask = tmp_path / "flipped.nii", tmp_path / "edited.nii.gz"
    nibabel.save(nibabel.Nifti1Image(np.asarray(image.dataobj)[::-1], image.affine), flipped)
    assert cacscore.score(flipped, tmp_path, allow="orientation", outputs="mask").overridden
    SimpleITK.WriteImage(SimpleITK.ReadImage(tmp_path / "calcium.nii.gz"), mask)
    again = cacscore.score(flipped, mask=mask, gated=True, kvp=120)
    assert (again.estimate, list(again.overridden)) == (True, ["unknown"])
    binary = cacscore.score(flipped, mask=relabelled(tmp_path, (1, 1, 1, 1)), mask_labels="binary")
    assert list(binary.overridden) == ["orientation"]
