# ahse-paper at the widths of the paper's Table 5 for MNIST.
extends: ahse-paper
head:
  circuit:
    encoders:
      - {use: sparse-map, norm: l1, width: 20, windows: 10}
      - {use: enhance, width: 30, precision: double}
  members:
    seed:
      head:
        schedule: {family: exponential}
        start: {width: 30, windows: 40}
        nodes: {width: 11000}
    path:
      head:
        sparsify: {width: 10, windows: 10}
        nodes: {width: 11000}
