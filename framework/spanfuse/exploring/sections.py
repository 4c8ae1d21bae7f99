"""The sections of the page that `explore` makes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Floats, Ints
from spanfuse.data.batches import associate
from spanfuse.data.views import Views
from spanfuse.errors import listed
from spanfuse.estimators.factor_tables import before_factors
from spanfuse.estimators.factors import Factors
from spanfuse.exploring.oddities import FEWEST_ROWS, Cloud, Neighbours, find_mismatches
from spanfuse.exploring.samples import Samples
from spanfuse.plots.unlabelled import coloured_scores, share_map
from spanfuse.reporting.block import Block, as_table
from spanfuse.specs.build import load_backend

_LEVEL, _STRONG, _CONFOUNDED, _MOST_LINES, _MOST_PANELS = 0.01, 0.25, 0.05, 25, 6
_LEAST_SHARE = 0.001


@dataclass(frozen=True)
class Sections:
    """What the factors and the views' distances show of some samples."""

    samples: Samples
    model: Factors
    rows: Ints
    """Those that have an assay, on which the model was fitted."""

    @cached_property
    def scores(self) -> Floats:
        last, backend = self.model._model.fitted.maps[-1], load_backend("numpy")
        return np.asarray(last.transform(self._encoded, backend).table(backend).dense())

    @cached_property
    def _encoded(self) -> Views:
        state, given = self.model._model, self.samples.assays.take(self.rows)
        return before_factors(state.fitted, state.schema.read(given), load_backend("numpy"))

    @cached_property
    def _clouds(self) -> dict[str, Cloud]:
        x = self._encoded
        having = {name: np.flatnonzero(~x.lacks(name)) for name in x.forms}
        return {
            name: Cloud(self.rows[own], np.asarray(x[name].dense(), np.float64)[own])
            for name, own in having.items()
            if len(own) >= FEWEST_ROWS
        }

    @cached_property
    def _neighbours(self) -> dict[str, Neighbours]:
        return {name: Neighbours.find(cloud) for name, cloud in self._clouds.items()}

    @cached_property
    def _links(self) -> pd.DataFrame:
        """How closely each factor follows each column of the sheet, with Bonferroni's correction."""
        # A factor that the model has switched off is a faint echo of the others.
        are_used = self.model.variance_explained().max().to_numpy() >= _LEAST_SHARE
        found = [
            (name, at + 1, *associate(pd.Series(own), column))
            for name, column in self.samples.sheet.iloc[self.rows].items()
            for at, own in enumerate(self.scores.T)
            if are_used[at]
        ]
        table = pd.DataFrame(found, columns=["column", "factor", "share", "p_value"]).dropna()
        return table.assign(p_value=(table["p_value"] * len(table)).clip(upper=1))

    def on_samples(self) -> Block:
        samples, links = self.samples, self._links.sort_values("share", ascending=False)
        others = links.loc[(links["share"] >= _STRONG) & (links["p_value"] < _LEVEL), "column"]
        panels = {}
        for name in list(dict.fromkeys([*samples.outcomes[:2], *samples.batches, *others]))[:_MOST_PANELS]:
            own = links.loc[(links["column"] == name) & (links["p_value"] < _LEVEL), "factor"]
            first, second = sorted(list(dict.fromkeys([*own[:1], 1, 2]))[:2])
            panels[name] = samples.sheet[name].iloc[self.rows], (first, second)
        figure = coloured_scores(self.scores, panels or {"": (pd.Series([""] * len(self.rows)), (1, 2))})
        caption = (
            "Each panel has the first factor, and the one that follows its colours most or else the second."
        )
        return Block("The samples", caption, figure)

    def on_sheet(self) -> Iterator[Block]:
        if (links := self._links).empty:
            return
        shares = links.pivot_table("share", "column", "factor", sort=False)
        shares = shares.loc[shares.max(axis=1).nlargest(_MOST_LINES).index]
        found = links[links["p_value"] < _LEVEL].sort_values("share", ascending=False)
        explained = self.model.variance_explained()
        cautions = [
            f"Factor {one.factor} follows {one.column!r}, which accounts for {one.share:.0%} of it. That "
            f"factor explains {(own := explained.iloc[:, one.factor - 1]).max():.0%} of the view "
            f"{own.idxmax()!r}."
            for one in found.drop_duplicates("column").itertuples()
            if one.column in self.samples.batches and one.share >= _STRONG
        ]
        caption = (
            "The adjusted R² of each factor on each column, with numbers taken by rank. The table has those "
        )
        caption += f"with a p-value under {_LEVEL}, after Bonferroni's correction."
        figure, table = share_map(shares, "share of the factor's variance"), as_table(found[:_MOST_LINES])
        yield Block(
            "Factors and the sample sheet", caption, figure, [table] * (len(found) > 0), cautions=cautions
        )

    def on_confounding(self) -> Iterator[Block]:
        sheet, rows, cautions, tables = self.samples.sheet, [], [], []
        for outcome, batch in (
            (one, other) for one in self.samples.outcomes for other in self.samples.batches
        ):
            share, p_value = associate(sheet[outcome], sheet[batch])
            rows.append((outcome, batch, share, p_value))
            if share >= _CONFOUNDED and p_value < _LEVEL:
                cautions.append(
                    f"The outcome {outcome!r} is confounded with {batch!r}, which accounts for {share:.0%} "
                    "of it. A model may learn the one for the other."
                )
            if outcome == self.samples.outcomes[0] and sheet[batch].nunique() <= _MOST_LINES:
                is_number = sheet[outcome].dtype.kind in "iuf"
                by_batch = sheet.groupby(batch, observed=True)[outcome]
                own = (
                    by_batch.agg(["count", "median"])
                    if is_number
                    else pd.crosstab(sheet[batch], sheet[outcome]).iloc[:, :10]
                )
                tables.append(as_table(own.rename(columns=str).reset_index(allow_duplicates=True)))
        if rows:
            caption = "The share of the outcome's variance that each site or batch explains, beyond chance."
            table = as_table(pd.DataFrame(rows, columns=["outcome", "batch", "share", "p_value"]))
            yield Block("Confounding", caption, tables=[table, *tables], cautions=cautions)

    def on_oddities(self) -> Iterator[Block]:
        ids, groups = self.samples.data.ids, self.samples.data.groups
        if skipped := [name for name in self.samples.assays.forms if name not in self._clouds]:
            caution = f"No outliers, duplicates or swaps were looked for in {listed(skipped)}."
            yield Block("Too few samples", f"Those checks need {FEWEST_ROWS} rows.", cautions=[caution])
        if not (neighbours := self._neighbours):
            return
        outliers = [
            (row, name, size)
            for name, own in neighbours.items()
            for row, size in own.outliers(self._clouds[name].points)
        ]
        yield _list_samples(
            "Outlying samples",
            "A sample's distance from its fifth nearest neighbour, as a multiple of the usual one. It is "
            "listed if that stands out by five robust deviations, and so does its place on or off the "
            "principal axes.",
            [(ids[row], name, size) for row, name, size in sorted(outliers, key=lambda one: -one[2])],
            ["sample", "view", "distance"],
            "Samples that are unlike all others",
        )
        is_grouped = groups is not None and self.samples.data.study.grouped_by == "groups"
        pairs = [
            (ids[first], ids[second], name, ratio)
            for name, own in neighbours.items()
            for first, second, ratio in own.duplicates(self._clouds[name].points)
            if not (is_grouped and groups[first] == groups[second])  # type: ignore[index]
        ]
        yield _list_samples(
            "Near duplicates",
            "Pairs that are too near for chance, with their distance as a share of that to the fifth nearest "
            "neighbour. Samples of one group are not listed.",
            sorted(pairs, key=lambda one: one[3]),
            ["sample", "other", "view", "distance"],
            "Samples that are nearly the same as another",
        )
        if len(self._clouds) > 1:
            found = find_mismatches(self._clouds, len(self.samples.sheet), {row for row, _, _ in outliers})
            yield _list_samples(
                "Samples whose views disagree",
                "Each view's principal components are predicted from the others'. The evidence is the "
                "logarithm to base 10 of how much likelier the view is to be a stranger's. Of two views, "
                "either may be the wrong one. Views that share little cannot show a swap, and outliers are "
                "left out.",
                [
                    (ids[one.row], one.view, one.evidence, "" if one.owner is None else ids[one.owner])
                    for one in found
                ],
                ["sample", "view", "evidence", "swapped with"],
                "Samples with a view that does not go with their others, as after a swap",
            )


def _list_samples(title: str, caption: str, rows: list[Any], header: list[str], finding: str) -> Block:
    if not rows:
        return Block(title, caption, lead="None were found.")
    names = list(dict.fromkeys(one for row in rows for one in row[: header.index("view")]))
    caution = f"{finding}: {listed(names)}."
    return Block(title, caption, tables=[as_table(pd.DataFrame(rows, columns=header))], cautions=[caution])
