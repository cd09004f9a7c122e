"""Reports an exception in a user's own backend or check as their error, and not as a bug of ours."""

import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from delegate_check.harness.kernel import Killed
from delegate_check.harness.locations import is_subjects
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.loading import portable
from delegate_check.scenarios.verdicts import NotRun, Shortfall


@contextmanager
def users_code(what: str, function: Callable[..., Any]) -> Iterator[None]:
    """Turn an exception into BadInput, at the user's innermost line or else the first line of `function`."""
    try:
        yield
    except (Shortfall, NotRun, BadInput, Killed):
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        places = [(frame.filename, frame.lineno) for frame in frames if is_subjects(frame.filename)]
        code = getattr(inspect.unwrap(function.__init__ if isinstance(function, type) else function), "__code__", None)  # type: ignore[misc]
        file, line = places[-1] if places else (code.co_filename, code.co_firstlineno) if code else ("?", 0)
        hint = " To fail a claim, raise Violation." if isinstance(error, AssertionError) else ""
        cause = traceback.format_exception_only(error)[-1].strip()[:1000]
        raise BadInput(f"{portable(file)}:{line}: {what} failed with {cause.rstrip('.')}.{hint}") from None
