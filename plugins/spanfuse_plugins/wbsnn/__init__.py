"""Weighted backward shift neural networks (WBSNN): the head, the encoder and the three small kinds."""

from spanfuse_plugins.wbsnn.kinds import Interpolator, Sampler, Shift

__all__ = ["Interpolator", "Sampler", "Shift"]
