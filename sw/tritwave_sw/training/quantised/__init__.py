"""Training of networks of quantised operators, for any task. docs/training.md has the recipes."""
