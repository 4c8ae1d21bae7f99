"""The encoder `group-factors`."""

from collections.abc import Mapping
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveInt

from spanfuse.api import Context, Floats, Target, Views
from spanfuse_plugins.factors.scores import CentredView, FactorEncoder, FactorScores, choose_signs
from spanfuse_plugins.factors.variational import Block, fit_factors

_MOST_IF_AUTO, _LEAST_SHARE = 25, 0.01
# Each fills the gaps from the fit before it.
_REFITS_FOR_GAPS = 2


class GroupFactors(FactorEncoder):
    """Group factor analysis: factors that all the views share, or some, or that are private to one.

    It ignores the targets, and places a row by whichever views it has. The columns are centred and not
    scaled.
    """

    name: ClassVar[str] = "group-factors"
    in_prose: ClassVar[str] = "group factor analysis (Klami and others, Group factor analysis, 2015)"
    search_space: ClassVar = {"n_components": {"low": 2, "high": 30}}

    n_components: PositiveInt | Literal["auto"] = "auto"
    """The most factors. `auto` starts from 25, and keeps those that explain 1% of some view's variance,
    and more than its noise could."""

    def learn(self, name: str, x: Views, y: Target, ctx: Context) -> FactorScores:
        views = self.centre(x, ctx)
        centres = {view: one.centre for view, one in views.items()}
        if not (varying := {view: one for view, one in views.items() if one.values.any()}):
            zeros = {view: np.zeros((len(centre), 1)) for view, centre in centres.items()}
            return FactorScores.of_sum(name, views, zeros, zeros)
        scores, loadings, blocks = self._fit(varying)
        for _ in range(_REFITS_FOR_GAPS * any(one.gaps is not None for one in varying.values())):
            for view, one in varying.items():
                if one.gaps is not None:
                    np.copyto(one.values, scores[one.has] @ loadings[view].T, where=one.gaps)
            scores, loadings, blocks = self._fit(varying, is_filled=True)
        signs = choose_signs({view: loadings[view] / one.unit for view, one in blocks.items()})
        shown = {view: loadings.get(view, np.zeros((len(centres[view]), 1))) * signs for view in views}
        return FactorScores(
            name,
            centres,
            {view: one.noise_precision * shown[view] / one.unit**2 for view, one in blocks.items()},
            {
                view: one.noise_precision * one.moments * np.outer(signs, signs)
                for view, one in blocks.items()
            },
            shown,
        )

    def _fit(
        self, views: Mapping[str, CentredView], is_filled: bool = False
    ) -> tuple[Floats, dict[str, Floats], dict[str, Block]]:
        """Return the rows' factors, and each view's loadings and posterior."""
        is_auto = self.n_components == "auto"
        count = _MOST_IF_AUTO if self.n_components == "auto" else self.n_components
        blocks = {view: Block.of(one, is_filled) for view, one in views.items()}
        scores = fit_factors(list(blocks.values()), count, _LEAST_SHARE * is_auto)
        return scores, {view: views[view].values.T @ one.duals for view, one in blocks.items()}, blocks
