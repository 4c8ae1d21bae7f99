"""Note how new rows differ from the training rows, a chunk at a time, and say so once."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.notes import warn
from spanfuse.core.reuse import reusable
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.forms import Table
from spanfuse.data.intake import Schema
from spanfuse.data.ranges import FAR, FEWEST_NEW
from spanfuse.data.views import Views
from spanfuse.errors import UnfamiliarRowsWarning, listed

_MOST_NAMED = 5
# More than the rare categories that the training rows missed by chance, as when a batch is new.
_FEWEST_UNSEEN, _UNSEEN_SHARE = 5, 0.3
_MISSING = "missing in every row, and filled with the training means"
# A row keeps its confidence with up to the first share of its values far out, and has none at the second.
_HARMLESS, _HOPELESS = 0.05, 0.5
# In training ranges. A value no further out than this costs its row no confidence.
_NEAR = 0.5
# Not zero, so that the likeliest class stays the predicted one.
_LEAST_TRUST = 1e-3

_Findings = dict[str, dict[str, str]]
"""For each way of being unusual, the columns' names with their details."""


class Novelty:
    """Collects the ways in which new rows are unlike the training rows."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._found: _Findings = defaultdict(dict)
        self._shares: list[Floats] = []
        self._lacked: dict[str, None] = {}
        self._unused: set[str] = set()
        self.with_missing: Views | None = None
        """Some rows that all lack a column."""
        self.is_filled = False
        """Whether a row that lacks such a view went to the model of all the views."""

    def add(self, x: Views) -> None:
        """Examine rows that the schema has read."""
        n_far, n_watched = np.zeros(len(x)), np.zeros(len(x))
        self._lacked |= dict.fromkeys(name for name in self._schema.complete if name in x.absent)
        for name, known in self._schema.tables.items():
            rows = np.flatnonzero(~x.lacks(name))
            if known.ranges is not None and len(rows):
                table = x[name].take(rows) if name in x.absent else x[name]
                found, own = _examine(known, table, self._suffix(name))
                for how, columns in found.items():
                    self._found[how] |= {
                        key: one
                        for key, one in columns.items()
                        if key not in self._found[how] and key not in self._unused
                    }
                n_far[rows] += own
                n_watched[rows] += len(known.ranges.columns)
        self._shares.append(n_far / np.maximum(n_watched, 1))
        if self.with_missing is None and self._found.get(_MISSING):
            self.with_missing = x

    def ignore(self, columns: Mapping[str, Ints]) -> None:
        """Say nothing of the columns at these positions of these views."""
        for view, own in columns.items():
            self._unused |= {
                _title(self._schema.tables[view], at) + self._suffix(view) for at in own.tolist()
            }

    def _suffix(self, view: str) -> str:
        return f" of the view {view!r}" * (len(self._schema.views) > 1)

    def trust(self) -> Floats:
        """Return a factor on each row's log odds, which is below 1 if many of its values are far out."""
        # A point score is flat beyond its knots, and must equal its printed formula.
        shares = np.concatenate(self._shares) * (not self._schema.is_narrowed)
        return np.clip((_HOPELESS - shares) / (_HOPELESS - _HARMLESS), _LEAST_TRUST, 1)

    def warn(self, remark: str = "") -> None:
        """Say what was found. The `remark` follows what is said of columns."""
        sentences = []
        for how, columns in filter(lambda found: found[1], self._found.items()):
            named = [f"{column}{detail}" for column, detail in list(columns.items())[:_MOST_NAMED]]
            rest = f" and {len(columns) - _MOST_NAMED} more" * (len(columns) > _MOST_NAMED)
            sentences.append(f"{how.capitalize()}: {', '.join(named)}{rest}.")
        if self._lacked:
            outcome = (
                "They are filled in with the training means, so the predictions may be poor and too sure. "
                "Fitting again without them takes `keep_rows: auto`, and a spec that names neither them nor "
                "their columns."
                if self.is_filled
                else "Those rows are predicted by the same spec, fitted again without what they lack."
            )
            message = f"New rows lack views that every training row had: {listed(self._lacked)}. {outcome}"
            warn(message, UnfamiliarRowsWarning)
        if sentences:
            message = "New rows are unlike the training rows, so their predictions may be wrong. "
            warn(message + " ".join([*sentences, remark]).strip(), UnfamiliarRowsWarning)


@reusable
def _examine(known: TableColumns, table: Table, suffix: str) -> tuple[_Findings, Floats]:
    """Return what is unusual, and how many of each row's values are far out.

    Under three ranges, a value counts in part. The `suffix` follows each column's name.
    """
    ranges, sources = known.ranges, known.sources()
    assert ranges is not None
    found: _Findings = defaultdict(dict)

    def title(at: int) -> str:
        return _title(known, at) + suffix

    values = table.columns(ranges.columns)
    strays = ranges.strays(values, _NEAR)
    excess, are_gaps = ranges.excess(values[strays]), values == known.stand_ins[sources[ranges.columns]]
    for how, which in ranges.departures(values, excess, are_gaps):
        for at in np.flatnonzero(which).tolist():
            now, before = _span(values[:, at]), _span(np.array([ranges.low[at], ranges.high[at]]))
            found[how].setdefault(title(sources[ranges.columns[at]]), f" ({now}; at fit {before})")
    for at in known.closed:
        n_unseen = int(np.sum(~table.dense()[:, sources == at].any(axis=1)))
        if n_unseen == len(table):
            found["with none of the categories seen at fit"][title(at)] = ""
        elif n_unseen >= max(_FEWEST_UNSEEN, _UNSEEN_SHARE * len(table)):
            found["with categories not seen at fit"][title(at)] = f" ({n_unseen} rows)"
    empty = set(sources[np.flatnonzero(table.facts.get("is_blank", ()))].tolist())
    if len(values) >= FEWEST_NEW and known.floors is None:
        empty |= set(sources[ranges.columns[are_gaps.all(axis=0)]].tolist()) - known.n_gaps.keys()
    found[_MISSING] |= {title(at): "" for at in sorted(empty)}
    n_far = np.zeros(len(values))
    n_far[strays] = np.clip((excess - _NEAR) / (FAR - _NEAR), 0, 1).sum(axis=1)
    return found, n_far


def _title(known: TableColumns, at: int) -> str:
    return repr(known.names[at]) if known.names else f"column {known.label(at)}"


def _span(values: Floats) -> str:
    return " to ".join(dict.fromkeys(f"{end:.4g}" for end in (values.min(), values.max())))
