# Protein in wheat kernels from near-infrared spectra, tested on kernels that were stored for longer.
data:
  wheat: {data: "spectra/wheat_kernels.npz:view_nir", target: y, split: is_test}
specs:
  askf: askf
  auto: auto
  PLS:
    head:
      use: select
      keep: best
      members:
        pls:
          encoders: [snv, {use: standardize, robust: false}, pls]
          head: {use: ridge, ridge: 1e-9}
          grid: {encoders.pls.n_components: [2, 4, 6, 8, 10, 12, 14, 16]}
metrics: [rmse]
