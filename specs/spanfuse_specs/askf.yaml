# Adaptive subspace kernel fusion in its convex form, with a certified gap.
encoders:
  - {use: standardize, scale: tuned}
  - use: kernel-spectrum
    kernels: [{use: rbf, scale: auto}]
    normalize: trace
    rank: all
    extension: per-kernel
codebook: one-vs-rest
head: {use: minimax-svm, C: auto, p: 2}
keep_rows: auto
