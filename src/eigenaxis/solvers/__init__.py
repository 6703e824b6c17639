"""Ways from the standardized matrix to its leading eigenpairs. They see no labels or files."""
