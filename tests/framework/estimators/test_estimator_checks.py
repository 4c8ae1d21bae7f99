import pytest
from sklearn.utils import estimator_checks

from samples import SPECS, briefly
from spanfuse import Classifier, Regressor

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("default")]

NOT_REPETITION = (
    "A weight scales a row's cost, as in SVC. Repeating the row would also change the standardisation, "
    "the spectrum and the calibration folds. A weight of zero does equal removal, which is tested."
)
WAIVED = {
    "check_sample_weight_equivalence_on_dense_data": NOT_REPETITION,
    "check_sample_weight_equivalence_on_sparse_data": NOT_REPETITION,
}
ESTIMATORS = [cls(spec) for spec in SPECS for cls in (Classifier, Regressor)]
ESTIMATORS += [cls(spec, briefly(spec, 40)) for spec in ("mlp", "wbsnn") for cls in (Classifier, Regressor)]
ESTIMATORS += [cls("auto", {"head.folds": 2}) for cls in (Classifier, Regressor)]


@estimator_checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=lambda estimator: WAIVED)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_scikit_learn_contract_on_column_names(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
