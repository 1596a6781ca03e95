import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cacscore.resampling import apply_weights, overlap_weights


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
