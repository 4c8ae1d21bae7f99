# A short list of columns: the elastic net, with a group penalty that can drop whole views.
encoders: [standardize]
head:
  use: convex
  penalties:
    - l1
    - {use: l2, share: 0.1}
    - {use: group, by: view, share: 0.1}
keep_rows: auto
