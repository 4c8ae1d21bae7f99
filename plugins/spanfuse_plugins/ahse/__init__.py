"""Adaptive high-dimensional subspace evolution (AHSE): its heads, its encoders and its six small kinds."""
