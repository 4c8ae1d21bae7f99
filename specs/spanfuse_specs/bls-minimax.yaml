# ASKF's minimax SVM on broad-learning features.
extends: bls
codebook: one-vs-rest
head: minimax-svm
