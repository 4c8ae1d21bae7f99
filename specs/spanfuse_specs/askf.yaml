# Adaptive subspace kernel fusion in its convex form, with a certified gap.
encoders:
  - {use: standardize, scale: auto}
  - use: kernel-spectrum
    kernels:
      # A smooth kernel on standard scores, and one that acts like trees: on ranks, weighted by relevance.
      - {use: rbf, scale: auto, encoders: [derivatives]}
      - {use: laplacian, scale: 0.5, encoders: [derivatives, quantiles, screen]}
    normalize: variance
    rank: all
    extension: per-kernel
codebook: one-vs-rest
head: {use: minimax-svm, error: squared, C: auto, p: 2}
keep_rows: auto
