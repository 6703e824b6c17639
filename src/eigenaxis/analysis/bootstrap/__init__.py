"""Confidence intervals for eigenvalues and loadings, by resampling the rows."""
