"""The work behind each command, without argument parsing or printing."""
