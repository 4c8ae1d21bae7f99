# ahse-paper at the widths of the paper's Tables 5 and 16 for CIFAR10, as ResNet features.
extends: ahse-paper
head:
  circuit:
    encoders:
      - {use: sparse-map, norm: l1, width: 20, windows: 25}
      - {use: enhance, width: 22, precision: double}
  members:
    seed:
      head:
        start: {width: 128, windows: 20}
        nodes: {width: 5000}
    path:
      head:
        sparsify: {width: 128, windows: 20}
        nodes: {width: 10000}
        pool: {length: 20}
