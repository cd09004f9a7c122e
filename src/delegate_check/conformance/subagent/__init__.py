"""The `subagent` suite, for runtimes that start child agents.

Its unit is a *play*: one run of the parent agent against a scripted model. play.py describes one, play_run.py runs it,
and judge.py checks every play against all the claims that the subject promises.
"""

ORDER = 7
