# Try what suits the data's shape on folds of the training rows, and blend what does well.
keep_rows: auto
head:
  use: select
  members:
    # Under a budget, the first ones run.
    trees:
      encoders: [derivatives, &quantiles {use: quantiles, robust: true}, {use: screen, power: 0, keep: 500}]
      head: trees
      when: {max_pairwise: 0}
      task: &plain [classification, regression]
    askf:
      extends: askf
      grid: {head.C: [1, 10]}
      when: {max_rows: 2000}
    svm:
      encoders: [&standardize {use: standardize, scale: auto}, derivatives]
      codebook: one-vs-one
      head: svm
      grid: {head.kernel.scale: [0.02, 0.1, 0.4, 1.5, 5], head.C: &costs [0.3, 3, 30, 300]}
      when: {max_rows: 5000}
      task: classification
    rbf:
      encoders: [*standardize, derivatives]
      head: kernel-ridge
      grid: {head.kernel.scale: [0.02, 0.1, 0.4, 1.5], head.ridge: &ridges [0.003, 0.1, 1]}
      when: {max_rows: 5000}
      task: regression
    ranks:
      encoders: [derivatives, *quantiles]
      head: {use: kernel-ridge, kernel: laplacian}
      grid: {head.kernel.scale: [0.15, 0.6, 2], head.ridge: *ridges}
      when: &tables {max_rows: 5000, min_columns: 1}
      task: *plain
    weighted-ranks:
      encoders: [derivatives, *quantiles, screen]
      head: {use: kernel-ridge, kernel: {use: laplacian, scale: 0.5}}
      grid: {head.ridge: [0.03, 0.3]}
      when: *tables
      task: *plain

    # Tables narrow enough to learn a metric on.
    mixed-svm:
      encoders: &mixed [*standardize, metric, {use: metric, form: full}]
      codebook: one-vs-one
      head: svm
      grid: {head.kernel.scale: [0.05, 0.3, 1.5], head.C: *costs}
      when: &narrow {max_rows: 5000, min_columns: 2, max_columns: 100}
      task: classification
    mixed-rbf:
      encoders: *mixed
      head: kernel-ridge
      grid: {head.kernel.scale: [0.05, 0.3, 1.5], head.ridge: *ridges}
      when: *narrow
      task: regression

    # Several views.
    late:
      encoders: [standardize]
      head: &smooth {use: kernel-ridge, kernel: {use: rbf, scale: 0.1}}
      grid: {encoders.standardize.scale: [columns, shared, unit-ranks], head.ridge: &smooth-ridges [0.003, 0.03, 0.3]}
      when: {max_rows: 5000, min_views: 2}
      each_view: blend
      task: *plain

    # Wide tables.
    linear:
      encoders: [standardize]
      head: &linear {use: kernel-ridge, kernel: linear}
      grid: {encoders.standardize.scale: [columns, shared], head.ridge: [1e-6, 1e-4, 0.01, 0.3, 3]}
      when: &wide {max_rows: 5000, min_columns: 200}
      task: *plain
    screened-ranks:
      encoders: [derivatives, *quantiles, screen]
      head: kernel-ridge
      grid: {encoders.screen.power: [0.5, 1], head.kernel.scale: [0.05, 0.4], head.ridge: *ridges}
      when: *wide
      task: *plain

    # Tables of one field's kind.
    amounts:
      encoders: [{use: log, negative: zero}, {use: standardize, scale: shared}]
      head: *smooth
      grid:
        encoders.0: [{use: log, negative: zero}, {use: clr, negative: zero}, {use: tf-idf, negative: zero}]
        head.ridge: *smooth-ridges
      when: {max_rows: 5000, min_columns: 100}
      only_on: amounts
      task: *plain
    spectra:
      encoders: [savgol, standardize]
      head: *linear
      grid:
        encoders.0: [{use: savgol, derivative: 0}, {use: savgol, derivative: 1}, {use: savgol, derivative: 2}, snv]
        encoders.standardize.scale: [columns, shared]
        head.ridge: &slight [1e-7, 1e-6, 1e-5, 1e-4, 0.001, 0.01, 0.1, 1]
      when: {max_rows: 2000}
      only_on: spectra
      task: *plain
    bands:
      encoders: [snv, {use: standardize, scale: shared}, derivatives]
      head: *linear
      grid: {head.ridge: *slight}
      when: {max_rows: 2000}
      only_on: spectra
      task: *plain

    # Tall tables, on which no kernel is formed whole.
    boosted-trees:
      encoders: [standardize]
      head: boosted-trees
      when: {min_rows: 5001, max_columns: 500, max_pairwise: 0}
    bls:
      extends: bls
      when: &tall-tables {min_rows: 5001, max_pairwise: 0}
      task: *plain
    landmarks:
      encoders: [*standardize, {use: nystrom, kernels: [rbf]}]
      head: ridge
      grid: &landmark-ridges {head.ridge: [1e-7, 1e-6, 1e-5, 1e-4, 1e-3]}
      when: {min_rows: 5001}
      task: *plain
    scaled-landmarks:
      encoders: [*standardize, metric, {use: nystrom, kernels: [{use: laplacian, scale: 0.5}]}]
      head: ridge
      grid: *landmark-ridges
      when: {min_rows: 5001, min_columns: 2, max_columns: 500}
      task: *plain
    mlp:
      extends: mlp
      when: *tall-tables

    # Survival. Few events can tell few models apart, so these are few, and all well regularised.
    cox-trees:
      encoders: [standardize]
      head: {use: trees, trees: 200, share: 0.1}
      when: {max_pairwise: 0}
      task: survival
    cox-linear:
      encoders: [standardize]
      head: {use: convex, penalties: [{use: l2, strength: 0.01}]}
      when: {max_columns: 50, max_pairwise: 0}
      task: survival
    cox-landmarks:
      encoders: [standardize, {use: nystrom, kernels: [{use: rbf, scale: 0.3}]}]
      head: ridge
      grid: {head.ridge: [1e-5, 1e-4, 1e-3]}
      when: {min_rows: 2001}
      task: survival
