# A weighted backward shift neural network, on at most 30 principal components.
encoders:
  - {use: standardize, scale: auto}
  - {use: pca, n_components: 30, pool: true}
head: orbit
