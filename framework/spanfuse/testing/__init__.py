"""The conformance kit: the contracts of the kinds, as checks that any component can be put through."""

from spanfuse.testing.running import check_component, parametrize_with_checks

__all__ = ["check_component", "parametrize_with_checks"]
