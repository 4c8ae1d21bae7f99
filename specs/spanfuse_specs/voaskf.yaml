# Vector-output ASKF as published: one dual for all the classes.
# Eq. 3 of "Multiclass Adaptive Subspace Learning", with kernels that reproduce the indefiniteness in its Table 4.
encoders:
  - {use: standardize, robust: false}
  - use: kernel-spectrum
    kernels:
      - {use: rbf, scale: [10, 1, 0.1, 0.01], dissimilarities: false}
      - tanh
    normalize: pairwise
    rank: rows
    cutoff: 1.0e-5
    extension: summed
codebook: simplex
head: {use: joint-svm, C: 0.1, beta: 1, gamma: 1, delta: 10, norm: frobenius}
keep_rows: auto
