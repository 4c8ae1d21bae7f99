# ahse-paper at the widths of the paper's Table 5 for Fashion-MNIST.
extends: ahse-paper
head:
  circuit:
    encoders:
      - {use: sparse-map, norm: l1, width: 30, windows: 40}
      - {use: enhance, width: 770, precision: double}
  members:
    seed:
      head:
        schedule: {family: cosine}
        start: {width: 100, windows: 10}
        nodes: {width: 9000}
    path:
      head:
        sparsify: {width: 100, windows: 10}
        nodes: {width: 11000}
