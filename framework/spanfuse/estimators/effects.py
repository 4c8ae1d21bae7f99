"""The classical table of an unpenalised fit: each column's effect, with its interval."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Floats
from spanfuse.core.fitted import Fitted
from spanfuse.tasks.likelihood import Effects


@dataclass(frozen=True)
class EffectTable(Fitted):
    """`Effects` with the names of their columns, as a model saves them."""

    labels: tuple[tuple[str, str | int, str], ...]
    """Each column's view and name, and what its effect is measured by."""
    values: Floats
    errors: Floats
    freedom: int | None
    ratio: str

    def to_frame(self) -> pd.DataFrame:
        frame = Effects(self.values, self.errors, self.freedom or np.inf).to_frame(self.ratio)
        return pd.DataFrame(list(self.labels), columns=["view", "column", "per"]).join(frame)
