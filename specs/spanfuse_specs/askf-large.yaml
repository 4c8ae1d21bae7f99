# askf for hundreds of thousands of rows: the spectrum from landmarks, and a solver that forms no kernel.
extends: askf
encoders:
  - {use: standardize, scale: tuned}
  - {use: nystrom, kernels: [{use: rbf, scale: auto}]}
head: {solver: admm, C: 10}
keep_rows: false
