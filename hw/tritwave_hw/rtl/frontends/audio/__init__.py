"""The audio front end: microphone ports, the sample ring and the filter bank."""
