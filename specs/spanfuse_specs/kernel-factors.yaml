# The leading directions of the views' summed kernels, for `Factors`. It takes matrices and sequences too.
encoders:
  - standardize
  - {use: nystrom, kernels: [{use: rbf, scale: 0.5, dissimilarities: false}], sampling: uniform}
  - {use: cca, shrinkage: 1, n_components: 10}
