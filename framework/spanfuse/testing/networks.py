"""The trial of networks, which is that of the head `neural` with the network inside it."""

from collections.abc import Iterable
from typing import Any

from spanfuse.api import Network
from spanfuse.specs.build import load_spec
from spanfuse.testing.cases import Case, Given, make_cases
from spanfuse.testing.heads import HeadTrial
from spanfuse.testing.trial import Trial


class NetworkTrial(HeadTrial, Trial[Network]):
    def __init__(self, component: Any, *arguments: Any, **named: Any) -> None:
        if isinstance(component, Network):
            head = load_spec({"head": {"use": "neural", "solver": {"epochs": 30, "decay": 0.01}}}).head
            component = head.model_copy(update={"network": component})
        super().__init__(component, *arguments, **named)

    @classmethod
    def examples(cls, component: Any, given: Given) -> Iterable[tuple[str, Case]]:
        return make_cases(component, given).items()
