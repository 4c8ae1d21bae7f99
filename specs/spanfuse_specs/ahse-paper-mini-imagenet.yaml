# ahse-paper at the widths of the paper's Table 5 for MiniImageNet, as MoCo-v3 features.
extends: ahse-paper
head:
  circuit:
    encoders:
      - {use: sparse-map, norm: l1, width: 10, windows: 10}
      - {use: enhance, width: 10, precision: double}
  members:
    seed:
      head:
        start: {width: 30, windows: 20}
        nodes: {width: 10000}
    path:
      head:
        sparsify: {width: 30, windows: 20}
        nodes: {width: 10000}
