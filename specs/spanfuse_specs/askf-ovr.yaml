# Binary ASKF as published, once for each class against the rest.
# Eq. 1 of "Multiclass Adaptive Subspace Learning".
extends: voaskf
codebook: one-vs-rest
head: {spectrum: separate}
