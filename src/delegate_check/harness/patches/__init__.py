"""What a simulation replaces in the standard library.

Each replacement looks at the calling thread and, outside a simulation, does what the original does. So a module
that binds one by name while it is installed keeps working for ever after, and the user's other threads are unaffected.
"""
