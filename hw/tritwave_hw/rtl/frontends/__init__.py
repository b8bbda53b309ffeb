"""Front ends, which convert a source to the engine's input tensor."""
