"""Pairwise covering designs: a few cases in place of a full product of factors."""

import itertools
import random

import pytest


def pairs_in(case):
    """Every two of a case's values, each with the position of its factor."""
    return set(itertools.combinations(enumerate(case), 2))


def cover_pairs(cases):
    """A seeded choice of the cases, in their order, in which any two values that meet in a case still meet.

    Most faults need only one or two of a case's values, so these few find what all the cases would.
    """
    cases = list(cases)
    shuffled = random.Random(0).sample(cases, len(cases))
    chosen, covered = set(), set()
    # Cases that bring the most new pairs go first.
    for fewest_new in range(len(pairs_in(cases[0])), 0, -1):
        for case in shuffled:
            if len(pairs_in(case) - covered) >= fewest_new:
                chosen.add(case)
                covered |= pairs_in(case)
    return [case for case in cases if case in chosen]


def pairwise(**factors):
    """Parametrize a test by a covering design of the factors: its arguments, each with its values."""
    return pytest.mark.parametrize(tuple(factors), cover_pairs(itertools.product(*factors.values())))
