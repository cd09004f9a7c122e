"""The scenario file format, its runner and exploration."""
