"""What the components mean for the columns, the rows and supplementary columns; and rotation."""
