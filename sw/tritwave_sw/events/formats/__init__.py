"""One reader for each family of files. `read_recording` prefixes the path to their errors."""
