# Adaptive subspace kernel fusion in its convex form, with a certified gap.
encoders:
  - standardize
  - use: kernel-spectrum
    kernels: [rbf]
    normalize: trace
    rank: all
    extension: per-kernel
codebook: one-vs-rest
head: {use: minimax-svm, C: 10, p: 2}
