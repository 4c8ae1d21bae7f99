# Metastasis of breast cancer, learned in one cohort and tested in another on another platform.
data:
  breast:
    data: cohorts/breast_nki_to_vdx.npz:view_genes
    views: {clinical: "cohorts/breast_nki_to_vdx.npz:view_clinical"}
    target: time
    event: event
    split: is_test
specs:
  askf: askf
  auto: auto
  ridge Cox: {encoders: [standardize], head: ridge}
