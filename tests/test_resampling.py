import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from cacscore.resampling import apply_weights, interpolate_at, overlap_weights


@given(seed=st.integers(0, 999))
def test_bands_give_the_whole_matrix_product_also_beyond_the_edges(seed):
    rng = np.random.default_rng(seed)
    volume = rng.integers(-1000, 1000, rng.integers(1, 45, 3)).astype(np.int16)
    weights = [
        overlap_weights(np.arange(-30, size + 30, rng.uniform(0.7, 3)), rng.uniform(1, 4), size)
        for size in volume.shape
    ]
    expected = np.einsum("az,by,cx,zyx->abc", *weights, volume, optimize=True)
    np.testing.assert_allclose(apply_weights(volume, weights), expected, atol=0.01)


@given(seed=st.integers(0, 999), count=st.integers(0, 9))
def test_interpolation_at_points_equals_scipys(seed, count):
    rng = np.random.default_rng(seed)
    volume, indices = rng.normal(0, 1, (3, 5, 4)), rng.uniform(-2, 6, (count, 3))
    expected = map_coordinates(volume, indices.T, order=1, mode="nearest")
    np.testing.assert_allclose(interpolate_at(volume, indices), expected, atol=1e-3)
