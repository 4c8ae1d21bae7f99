# askf for hundreds of thousands of rows: the spectrum from landmarks, and a solver that forms no kernel.
extends: askf
encoders:
  - {use: standardize, scale: auto}
  - use: nystrom
    kernels:
      - {use: rbf, scale: auto, encoders: [derivatives]}
      - {use: laplacian, scale: 0.5, encoders: [derivatives, quantiles, screen]}
    normalize: variance
# With far fewer features than rows, the hinge spends them where the classes meet.
head: {error: hinge, solver: admm, C: 10}
keep_rows: false
