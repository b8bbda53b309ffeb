"""Training a detector: augmentation of boxes, CenterNet's targets and losses."""
