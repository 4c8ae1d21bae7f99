"""Where a study's gaps and absent views lie."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Ints
from spanfuse.data.absence import absent_rows
from spanfuse.data.forms import View
from spanfuse.data.frames import is_sparse
from spanfuse.data.gaps import MEASURED
from spanfuse.data.views import GivenTable
from spanfuse.errors import listed
from spanfuse.exploring.samples import Samples
from spanfuse.reporting.block import Block

_CHANCE = 0.01


def on_gaps(samples: Samples) -> Block:
    """Count the gaps by view and by the first kind of batch, and name what whole batches lack."""
    by, lines, cautions = next(iter(samples.batches), None), [], list[str]()
    sites = (
        {"all": np.arange(len(samples.sheet))}
        if by is None
        else samples.sheet.groupby(by, observed=True).indices
    )
    for name, view in samples.data.views.items():
        absent, gaps = absent_rows(view), _find_gaps(view)
        if (cells := gaps.to_numpy(bool)).any():
            for site, own in sites.items():
                seen = cells[own[~absent[own]]]
                lines.append(
                    [name, site, len(own), absent[own].sum(), f"{seen.mean():.1%}" if len(seen) else ""]
                )
            cautions += _describe_blanks(name, gaps, sites, by)
    if not lines:
        return Block("Gaps", "No view is absent, and no cell is unknown.")
    caption = "For each view, the rows that lack it, and the share of unknown cells in the others."
    return Block(
        "Gaps",
        caption,
        tables=[[["view", by or "site", "rows", "absent", "gaps"], *lines]],
        cautions=cautions,
    )


def _find_gaps(view: View) -> pd.DataFrame:
    """Return which cells are unknown. If only whole rows can be, there is one column, without a name."""
    if isinstance(view, GivenTable) and view.gap_meaning not in MEASURED and not is_sparse(view.data):
        return pd.DataFrame(view.data).isna()
    return pd.DataFrame({"": absent_rows(view)})


def _describe_blanks(
    view: str, gaps: pd.DataFrame, sites: Mapping[Any, Ints], by: str | None
) -> Iterator[str]:
    """Yield a sentence for each set of sites at which some columns are all gaps, beyond chance."""
    cells = gaps.to_numpy(bool)
    rates = cells.mean(axis=0)
    are_blank = np.array(
        [cells[own].all(axis=0) & (rates ** len(own) < _CHANCE / len(sites)) for own in sites.values()]
    )
    for pattern in np.unique(are_blank[:, are_blank.any(axis=0)], axis=1).T:
        columns = gaps.columns[(pattern == are_blank.T).all(axis=1)].tolist()
        lacked = f"the view {view!r}" if columns == [""] else f"{listed(columns)} of the view {view!r}"
        names = [site for site, is_blank in zip(sites, pattern, strict=True) if is_blank]
        n_rows = sum(len(sites[one]) for one in names)
        yield f"All {n_rows} rows whose {by!r} is {listed(np.asarray(names).tolist())} lack {lacked}."
