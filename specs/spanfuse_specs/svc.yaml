# The baseline: an RBF support vector machine, on the mean kernel if there are several views.
encoders: [standardize]
codebook: one-vs-one
head: {use: svm, kernel: rbf, C: 10}
keep_rows: auto
