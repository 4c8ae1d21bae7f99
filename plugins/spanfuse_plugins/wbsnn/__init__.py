"""Weighted backward shift neural networks (WBSNN): the head, the encoder and the three small kinds."""
