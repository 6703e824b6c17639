"""How many components to keep: the rules, the noise that they allow for, and the recommendation."""
