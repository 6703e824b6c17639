"""Missing cells: where they are, how many components to fill them from, and the filling."""
