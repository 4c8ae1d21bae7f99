# A score of ten columns that can be computed by hand, taught by a kernel model on all of them.
head:
  use: signature
  size: 10
  # Kernel ridge regression. A teacher that fits the rows closely would only repeat their noisy outcomes.
  teacher: {extends: askf, head: {C: 1, p: inf}}
