import os

import pytest
from hypothesis import settings

from tests.support import data, hearts

# Tests that import ONNX Runtime themselves must stay as silent as the product.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Beside another test process, torch's spinning threads would make it ten times slower.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    if not (data.SHARED / "scans").is_dir():
        pytest.skip("The real scans are not at ../shared or $CACSCORE_TEST_DATA")
    return data.SHARED


@pytest.fixture(scope="session")
def philips(shared):
    return shared / "dicom" / "philips-gated"


@pytest.fixture(scope="session")
def heart_scan():
    """A synthetic scan with calcium in three vessels, and its true labels."""
    return hearts.make_heart()


@pytest.fixture(scope="session")
def heart_file(heart_scan, tmp_path_factory):
    return data.save_scan(heart_scan[0], tmp_path_factory.mktemp("heart") / "heart.nii")


@pytest.fixture(scope="session")
def heart_result(heart_file):
    import cacscore

    return cacscore.score(heart_file)


@pytest.fixture(scope="session")
def synthetic_data(tmp_path_factory):
    """A labelled folder in our own layout."""
    return hearts.save_data_set(tmp_path_factory.mktemp("data"), 3)
