"""Bus functional models that drive the core's sensor ports and its bus."""
