"""The compiler's passes for networks of quantised operators."""
