"""Count, mean and centred scatter; merging them; and the geometry that they imply."""
