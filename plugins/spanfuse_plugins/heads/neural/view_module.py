"""A network's module behind one matrix of inputs, which is what the training loop slices."""

import inspect
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch

from spanfuse.api import Array, Floats, Network, PluginError, SpecError
from spanfuse_plugins.solvers.neural.seeding import seeded

# As a share of the largest output. It allows for a module that computes in half precision.
_ROUNDING = 0.02


class ViewModule(torch.nn.Module):
    """Hands the module its views and their mask, and checks what comes back."""

    def __init__(
        self,
        network: Network,
        widths: Mapping[str, int],
        outputs: list[int],
        seed: int,
        mapping: Mapping[str, Floats] | None,
    ) -> None:
        """`mapping` has the `loss matrix` and the `loss bias` of a fixed last layer, if there is one."""
        super().__init__()
        self.title, self.widths, self.outputs = f"The network {network.name!r}", widths, outputs
        with seeded(seed):
            self.inner = network.build(dict(widths), len(outputs))
        if not isinstance(self.inner, torch.nn.Module) or next(self.inner.parameters(), None) is None:
            raise PluginError(
                f"{self.title} must build a torch.nn.Module with parameters. Keep its layers in attributes, "
                "a ModuleList or a ModuleDict."
            )
        try:
            inspect.signature(self.inner.forward).bind("views", "absent")
        except TypeError:
            raise PluginError(
                f"{self.title} must build a module with `forward(self, views, absent)`."
            ) from None
        for name in ("matrix", "bias"):
            values = torch.tensor(mapping[f"loss {name}"]) if mapping else None
            self.register_buffer(name, values, persistent=False)
        self.float()

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, Any]:
        *tables, absent = torch.split(inputs, [*self.widths.values(), len(self.widths)], dim=1)
        found = self.inner(dict(zip(self.widths, tables, strict=True)), absent > 0)
        outputs, *terms = found if isinstance(found, tuple) else (found,)
        if (shape := tuple(getattr(outputs, "shape", ())))[len(shape) == 3 :] != (
            len(inputs),
            len(self.outputs),
        ):
            raise PluginError(
                f"{self.title} must give a tensor of {len(inputs)} rows and {len(self.outputs)} outputs, and "
                f"gave a {type(outputs).__name__} of the shape {shape}."
            )
        outputs = outputs[..., self.outputs]
        outputs = outputs if self.matrix is None else outputs @ self.matrix + self.bias
        terms = [torch.as_tensor(term) for term in terms if term is not None]
        if any(term.ndim > 1 for term in terms):
            raise PluginError(
                f"{self.title} must give terms of the loss that are one number, or one for each row. To "
                "train further outputs towards the targets, return them all in one `torch.stack`."
            )
        return outputs, sum(term.mean() for term in terms)

    def split(self, state: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the parameters and the buffers among a trained state, under the inner module's names."""
        learned = dict(self.inner.named_parameters(remove_duplicate=False))
        own = {name.removeprefix("inner."): one for name, one in state.items()}
        parameters = {name: own.pop(name).astype(np.float32) for name in learned}
        return parameters, own

    def restored(self, state: Mapping[str, Array]) -> Self:
        """Take on the inner module's trained state, on the device of those arrays, to predict."""
        tensors = {name: one if torch.is_tensor(one) else torch.tensor(one) for name, one in state.items()}
        try:
            self.inner.load_state_dict(tensors, assign=True)
        except RuntimeError as error:
            raise SpecError(f"{self.title} now builds another module than was trained. {error}") from None
        return self.to(next(iter(tensors.values())).device, torch.float32).eval().requires_grad_(False)

    def require_like(self, trained: torch.nn.Module, rows: Floats) -> None:
        """Refuse to stand in for the trained module unless both give these rows the same outputs."""
        inputs = torch.tensor(rows, dtype=torch.float32)
        with seeded(0), torch.inference_mode(False), torch.enable_grad():
            trained.load_state_dict(self.state_dict())
            # One gets fewer rows, so that a module whose rows affect each other shows too.
            expected, found = trained.eval()(inputs)[0][..., ::2, :], self(inputs[::2])[0]
        if found.requires_grad:
            raise PluginError(
                f"{self.title} has layers that are not trained. Keep them in a ModuleList or ModuleDict."
            )
        if (found - expected).abs().max() > _ROUNDING * expected.abs().max():
            raise PluginError(
                f"{self.title} does not predict as it was trained. Keep what training changes in parameters "
                "or buffers, draw only from torch, use dropout only while `training`, and treat each row on "
                "its own."
            )

    def predict(self, inputs: Array) -> Array:
        """Return the outputs in double precision, as the kind of array that the inputs are."""
        outputs = self(torch.as_tensor(inputs))[0].double()
        outputs = outputs[0] if outputs.ndim == 3 else outputs
        return outputs.numpy() if isinstance(inputs, np.ndarray) else outputs
