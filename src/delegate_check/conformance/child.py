"""`python -m delegate_check.conformance.child SUBJECT`: a Python subject as a worker of the loopback runtime."""

import sys

from delegate_check.harness.child import serve_calls
from delegate_check.scenarios.subject import Guest

from .loading import load_subjects


def _guest() -> Guest:
    [subject] = load_subjects(sys.argv[1], as_worker=True)
    return subject.guest(subject)


if __name__ == "__main__":
    serve_calls(_guest)
