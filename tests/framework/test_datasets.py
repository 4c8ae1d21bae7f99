import numpy as np
import pytest
from scipy.stats import ks_2samp, kurtosis
from sklearn import datasets
from sklearn.linear_model import LogisticRegression

from spanfuse.api import DataError
from spanfuse.datasets import make_noisy_classes, make_ragged_waves, make_swiss_roll


def test_the_roll_is_scikit_learns_cut_in_equal_parts():
    X, share = make_swiss_roll(3000, n_classes=None, noise=0, random_state=0)
    np.testing.assert_allclose(np.hypot(X[:, 0], X[:, 2]), share * 4.5 * np.pi)
    noisy, labels = make_swiss_roll(3000, random_state=0)
    assert ks_2samp(noisy, datasets.make_swiss_roll(3000, noise=0.5, random_state=0)[0]).pvalue.min() > 0.01
    np.testing.assert_array_equal(labels, np.digitize(share, [5 / 9, 7 / 9]))


def test_the_rolls_options():
    clean = make_swiss_roll(4000, n_classes=10, n_rolls=3, n_spurious=6, random_state=0)
    X, y = make_swiss_roll(4000, n_classes=10, n_rolls=3, n_spurious=6, label_noise=0.2, random_state=0)
    assert np.mean(y != clean[1]) == pytest.approx(0.2, abs=0.02)
    np.testing.assert_allclose(X[:, 3:].std(axis=0), [0.1] * 6, rtol=0.05)
    assert np.sum(np.diff(np.sort(X[:, 0])) > 2) == 2


def test_the_noisy_classes_have_heavy_tails_and_one_population():
    (X, y), (new, truth) = (make_noisy_classes(4000, random_state=seed) for seed in (0, 1))
    assert X.shape == (4000, 50)
    assert kurtosis(X[:, :5]).min() > 1
    assert 0.68 < LogisticRegression(max_iter=2000).fit(X, y).score(new, truth) < 0.8


def test_the_waves_next_value_follows_from_the_last_three():
    waves, following = make_ragged_waves(300, noise=0, random_state=0)
    assert {len(wave) for wave in waves} == set(range(8, 33))
    # Every sine satisfies x[t + 1] + x[t - 1] = c x[t].
    expected = [(wave[0] + wave[2]) / wave[1] * wave[0] - wave[1] for wave in waves]
    np.testing.assert_allclose(following, expected, atol=1e-8)


@pytest.mark.parametrize(
    "bad", [{"n_samples": 0}, {"n_classes": 1}, {"noise": -1}, {"label_noise": 2}, {"n_rolls": 1.5}], ids=str
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(DataError, match=next(iter(bad))):
        make_swiss_roll(**bad)
