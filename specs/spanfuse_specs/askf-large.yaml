# askf for hundreds of thousands of rows: the spectrum from landmarks, and a solver that forms no kernel.
extends: askf
encoders:
  - {use: standardize, scale: auto}
  - {use: nystrom, kernels: [rbf]}
head: {solver: admm}
