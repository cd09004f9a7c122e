"""Turns evidence into what people and CI systems read."""
