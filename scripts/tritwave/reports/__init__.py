"""Text reports, plots and the HTML page."""
