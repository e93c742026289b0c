"""The one search for nearest neighbours, and the graphs that are built from it."""
