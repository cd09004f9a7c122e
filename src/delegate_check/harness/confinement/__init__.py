"""Keeps a subject away from the user's variables, files, servers and processes.

`rules` says what is allowed, and three layers apply it. `python_calls` stops Python code, and knows its line. `seccomp`
stops native code and child processes, and says what they tried. `landlock` is the kernel's own guarantee for files and
signals. This guards against accidents, and is no sandbox for hostile code.
"""
