"""Co-simulation of the prototype head, with host operations between the windows of a clip."""
