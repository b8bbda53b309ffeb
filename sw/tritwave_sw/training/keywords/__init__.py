"""Keyword spotting: spectrograms, their augmentation, the streaming loss and the baseline."""
