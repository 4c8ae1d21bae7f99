# Sparse canonical correlation analysis, for `Factors`: each factor uses a few columns of each view.
encoders: [standardize, sparse-cca]
