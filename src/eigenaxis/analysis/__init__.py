"""From components to answers: how many to keep, what they mean, missing cells, and outliers."""
