import numpy as np
import pytest

from clinbayes.tjm.preprocessing.transforms import fit_scale


@pytest.mark.parametrize("bounds", [(None, None), (-60, None), (None, 900), (-60, 900)])
@pytest.mark.parametrize("shape", ["normal", "lognormal", "laplace"])
def test_inverse_and_jacobian_match_transform(shape, bounds):
    scale = fit_scale(getattr(np.random.default_rng(1), shape)(size=300), *bounds)
    z = np.linspace(-25, 25, 41)
    x = scale.inverse_transform(z)
    np.testing.assert_allclose(scale.transform(x), z, atol=1e-7)
    difference = scale.inverse_transform(z + 1e-4) - scale.inverse_transform(z - 1e-4)
    np.testing.assert_allclose(np.exp(scale.compute_log_jacobian(x)), 2e-4 / difference, rtol=1e-3)
