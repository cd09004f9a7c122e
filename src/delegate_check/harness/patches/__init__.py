"""The parts of the standard library, and of a few other libraries, that a simulation replaces.

Each replacement checks the calling thread, and outside a simulation does what the original does. So a module that binds
a replacement by name keeps working after the simulation, and the user's other threads are unaffected.
"""
