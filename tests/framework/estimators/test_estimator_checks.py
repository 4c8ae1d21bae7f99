"""Every spec meets each of scikit-learn's checks, and so does every estimator."""

from functools import partial

import pytest
from sklearn.utils import estimator_checks

from designs import cover_pairs
from samples import SPECS, UNLABELLED_SPECS, briefly, few_trees
from spanfuse import Classifier, Clusterer, Factors, Regressor

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("default")]

# A weight scales a row's cost, as in SVC. Repeating the row would also change the standardisation, the
# spectrum and the calibration folds. A weight of zero does equal removal, which is tested.
WAIVED = {"check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"}
OVERRIDES = {
    **dict.fromkeys(SPECS),
    # Calibration fits a spec four times, and is the same code for all of them.
    **{spec: few_trees(spec) | {"calibrate": False} for spec in ("seed", "path", "ahse", "ahse-paper")},
    **{spec: briefly(spec, 40) for spec in ("mlp", "wbsnn")},
    "auto": {"head.folds": 2},
}


def checks_of(estimator):
    """The checks that apply to an estimator, by their names and options."""
    checks = [check for _, check in estimator_checks.estimator_checks_generator(estimator)]
    checks.append(
        partial(estimator_checks.check_dataframe_column_names_consistency, type(estimator).__name__)
    )
    return {
        "-".join([check.func.__name__, *check.keywords]): check
        for check in checks
        if check.func.__name__ not in WAIVED
    }


CHECKS = {
    (spec, cls): checks_of(cls(spec, OVERRIDES[spec]))
    for spec in OVERRIDES
    for cls in (Classifier, Regressor)
}
CASES = [(spec, cls, name) for (spec, cls), checks in CHECKS.items() for name in checks]


@pytest.mark.parametrize(("spec", "cls", "name"), cover_pairs(CASES))
def test_scikit_learn_contract(spec, cls, name):
    CHECKS[spec, cls][name](cls(spec, OVERRIDES[spec]))


UNLABELLED = {spec: Clusterer(spec) if spec == "fused-graph" else Factors(spec) for spec in UNLABELLED_SPECS}


@pytest.mark.parametrize(
    ("spec", "name"), [(spec, name) for spec, one in UNLABELLED.items() for name in checks_of(one)]
)
def test_scikit_learn_contract_without_a_target(spec, name):
    checks_of(UNLABELLED[spec])[name](UNLABELLED[spec])
