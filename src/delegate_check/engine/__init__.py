"""Runs claims on subjects and decides the gate. It knows no suite by name."""
