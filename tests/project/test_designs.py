"""A covering design has every pair of the product that it replaces, and little else."""

import itertools
import math

import pytest

from designs import cover_pairs


@pytest.mark.parametrize("sizes", [(23, 9, 18), (13, 2, 80), (11, 3, 2), (4, 3, 3, 2), (5, 4)], ids=str)
def test_any_two_values_meet_in_about_as_few_cases_as_the_two_largest_factors_need(sizes):
    factors = [range(size) for size in sizes]
    design = cover_pairs(itertools.product(*factors))
    for first, second in itertools.combinations(range(len(sizes)), 2):
        met = {(case[first], case[second]) for case in design}
        assert met == set(itertools.product(factors[first], factors[second]))
    assert len(design) <= 1.25 * math.prod(sorted(sizes)[-2:])
    assert design == cover_pairs(itertools.product(*factors))


def test_a_case_that_is_not_offered_is_not_chosen():
    offered = [case for case in itertools.product("abc", "xy", range(4)) if case[1:] != ("x", 0)]
    design = cover_pairs(offered)
    assert set(design) < set(offered)
    assert {case[1:] for case in design} == {case[1:] for case in offered}
