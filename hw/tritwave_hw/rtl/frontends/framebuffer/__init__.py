"""The frame buffer, which converts events to windows of ternary frames."""
