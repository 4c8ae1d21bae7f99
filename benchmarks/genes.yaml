# AHSE on gene expression: a few dozen rows and thousands of columns.
data: [genes/allaml.npz, genes/glioma.npz, genes/tox171.npz]
specs:
  ahse: ahse
  ahse-paper: ahse-paper
  bls: bls
  linear SVM: {encoders: [standardize], head: {use: sklearn, estimator: SVC, params: {kernel: linear}}}
  random forest: {head: {use: sklearn, estimator: RandomForest}}
seeds: 3
