"""Missing cells: where they are, how many axes to fill them from, and the filling."""
