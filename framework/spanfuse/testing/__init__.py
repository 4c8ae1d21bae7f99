"""The conformance kit: the contracts of the kinds, as checks that any component can be put through."""

from spanfuse.testing.assertions import require, require_array, require_json
from spanfuse.testing.cases import Given
from spanfuse.testing.checking import check_component, parametrize_with_checks
from spanfuse.testing.trial import RowTrial, Trial

__all__ = [
    "Given",
    "RowTrial",
    "Trial",
    "check_component",
    "parametrize_with_checks",
    "require",
    "require_array",
    "require_json",
]
