"""Subjects that run in Node."""
