"""Outliers: their statistics and limits, the variables to blame, and a fit without them."""
