"""Correct implementations. They import only `delegate_check.contract`, so they can be copied out."""
