"""`python -m delegate_check.scenarios.child SUBJECT`: a Python subject as a worker of the loopback runtime."""

import sys

from delegate_check.harness.child import serve_calls

from .loading import load_subjects
from .subject import Guest


def _guest() -> Guest:
    [subject] = load_subjects(sys.argv[1], as_worker=True)
    return subject.guest(subject)


if __name__ == "__main__":
    serve_calls(_guest)
