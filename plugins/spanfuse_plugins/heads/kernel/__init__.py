"""Heads on kernels and spectra: ASKF's two, and the plain SVM and kernel ridge."""
