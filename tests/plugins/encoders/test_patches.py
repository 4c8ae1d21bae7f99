import numpy as np
import pytest

from samples import component, digits, table, target
from spanfuse import Classifier, load
from spanfuse.api import DataError


def features(images, ctx, **settings):
    encoder = component("encoder", {"use": "patches", "filters": 3, "grid": 2, "size": 3, **settings})
    fitted, x = encoder.fit(
        table(images.reshape(len(images), -1), ctx), target(np.zeros(len(images), int)), ctx
    )
    return fitted.maps["X"], ctx.backend.to_numpy(x["X"].dense())


@pytest.mark.parametrize(("shape", "given"), [((6, 6, 1), None), ((5, 5, 3), None), ((4, 7, 2), [4, 7, 2])])
def test_the_features_equal_a_convolution_by_loops(ctx, shape, given):
    images = np.random.default_rng(0).random((5, *shape))
    fitted, found = features(images, ctx, shape=given)
    padded = np.pad(images / np.ptp(images), ((0, 0), (1, 1), (1, 1), (0, 0)), mode="edge")
    responses = np.zeros((5, *shape[:2], 3))
    for at, down, across in np.ndindex(5, *shape[:2]):
        patch = padded[at, down : down + 3, across : across + 3].transpose(2, 0, 1).ravel()
        responses[at, down, across] = (patch - patch.mean()) / np.sqrt(patch.var() + 0.02**2) @ fitted.filters
    both = np.concatenate([responses, -responses], axis=3).clip(min=0)
    pooled = np.sqrt(np.einsum("nijf,ai,bj->nabf", both, *fitted.pools) + 1e-3).reshape(5, -1)
    np.testing.assert_allclose(found, pooled / np.sqrt(pooled.var(axis=0).mean()), atol=1e-9)


def test_the_order_of_channels_and_the_unit_change_nothing(ctx):
    images = np.random.default_rng(0).random((5, 6, 6, 3))
    planes = features(255 * images.transpose(0, 3, 1, 2), ctx, channels="first")[1]
    np.testing.assert_allclose(planes, features(images, ctx)[1], atol=1e-9)


def test_blank_and_tiny_images_give_finite_features(ctx):
    for images in (np.zeros((4, 6, 6)), np.arange(4.0).reshape(4, 1, 1), np.eye(4).reshape(4, 2, 2)):
        assert np.isfinite(features(images, ctx, size=5)[1]).all()


def test_a_table_that_is_no_image_is_refused(ctx):
    with pytest.raises(DataError, match=r"13 columns.*`shape`"):
        features(np.ones((4, 13)), ctx)
    with pytest.raises(DataError, match=r"not an image of shape \[3, 5\]"):
        features(np.ones((4, 16)), ctx, shape=[3, 5])
    with pytest.raises(DataError, match=r"Write \[8, 9, 3\]"):
        features(np.ones((4, 216)), ctx, shape=[3, 8, 9], channels="first")


@pytest.mark.slow
def test_ahse_image_works_untouched_and_round_trips(tmp_path, backend):
    X, new, y, truth = digits(200)
    model = Classifier("ahse-image", {"calibrate": False}, random_state=0, backend=backend).fit(X, y)
    assert model.score(new, truth) > 0.95
    assert model.report_["image_shape"] == {"X": [8, 8, 1]}
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").decision_function(new), model.decision_function(new))
