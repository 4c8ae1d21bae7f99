# Regularised canonical correlation analysis of several views, for `Factors`.
encoders: [standardize, cca]
