"""What the axes mean for the columns, the rows and supplementary columns; and rotation."""
