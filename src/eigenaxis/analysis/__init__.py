"""From axes to answers: how many to keep, what they mean, missing cells, and odd rows."""
