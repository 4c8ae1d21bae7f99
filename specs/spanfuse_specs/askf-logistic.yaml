# ASKF with the logistic loss in place of the squared error on classes. In regression the loss is the squared error.
extends: askf
codebook: null
head:
  use: convex
  penalties: [spectral]
  path: 9
