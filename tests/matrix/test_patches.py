import difflib
import random

import pytest

from delegate_check.engine.matrix.patches import changes_of
from delegate_check.engine.matrix.scratch import scratch_copy
from delegate_check.scenarios.documents import BadInput

EDIT = "--- a/{0}\n+++ b/{0}\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n"


@pytest.fixture
def project(tmp_path):
    (root := tmp_path / "project").mkdir()
    (root / "a.py").write_text("one\ntwo\nthree\n")
    (tmp_path / "outside.py").write_text("one\ntwo\nthree\n")
    (root / "link.py").symlink_to(tmp_path / "outside.py")
    return root


def changes(project, patch):
    (file := project.parent / "x.patch").write_bytes(patch if isinstance(patch, bytes) else patch.encode())
    return {path.name: content for path, content in changes_of(file, [project], project).items()}


@pytest.mark.parametrize("context", [0, 1, 3])
def test_a_diff_of_two_files_makes_the_second_of_the_first(project, context):
    choose = random.Random(context)
    for _ in range(100):
        old, new = ([choose.choice(["a\n", "b\n", "\n", "-- c\n", "++ d\n"]) for _ in range(size)] for size in (12, 11))
        (project / "a.py").write_text("".join(old))
        patch = "".join(difflib.unified_diff(old, new, "a/a.py", "b/a.py", n=context))
        assert changes(project, patch) == {"a.py": "".join(new).encode()}


@pytest.mark.parametrize(
    "patch",
    [
        EDIT.format("a.py").replace("\n", "\r\n").encode("utf-8-sig"),
        EDIT.format("a.py").encode("utf-16"),
        f"Subject: Break it\n\n- why\n---\ndiff --git a/a.py b/a.py\nindex 1..2\n{EDIT.format('a.py')}-- \n2.39\n",
        "--- a.py.orig\t2026-01-01\n+++ a.py\t2026-01-01\n@@ -40 +40 @@\n-two\n+2",
        "--- a.py\n+++ /elsewhere/broken.py\n@@ -2 +2 @@\n-two\n+2\n",
        EDIT.format("a.py") + "\\ No newline at end of file\n",
    ],
)
def test_a_patch_as_people_save_it(project, patch):
    assert changes(project, patch) == {"a.py": b"one\n2\nthree\n"}


def test_a_file_keeps_its_line_endings_and_its_mark(project):
    (project / "中.py").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\n")
    patch = EDIT.replace("a/{0}", '"a/{0}"').replace("b/{0}", '"b/{0}"').format(r"\344\270\255.py")
    assert changes(project, patch) == {"中.py": b"\xef\xbb\xbfone\r\n2\r\nthree\r\n"}


def test_files_are_added_and_deleted(project):
    added = "--- /dev/null\n+++ b/new.py\n@@ -0,0 +1 @@\n+new\n"
    deleted = "--- a/a.py\n+++ /dev/null\n@@ -1,3 +0,0 @@\n-one\n-two\n-three\n"
    assert changes(project, added + deleted) == {"new.py": b"new\n", "a.py": None}


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        (EDIT.format("a.py").replace("-two", "-zwei"), "3: The patch does not apply: a/a.py no longer has"),
        (EDIT.format("b.py"), "1: The patch does not apply: there is no file"),
        ("--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+new\n", "1: The patch does not apply: b/a.py already exists"),
        (EDIT.format("../outside.py"), "1: The patch leaves the project"),
        (EDIT.format("link.py"), "1: The patch leaves the project"),
        ("--- /dev/null\n+++ {outside}\n@@ -0,0 +1 @@\n+new\n", "1: The patch leaves the project"),
        (EDIT.format("a.py").replace("+2", "+two"), "1: The patch changes nothing"),
        ("", "1: The patch changes nothing"),
        (EDIT.format("a.py").replace("-1,3", "-1,4"), "3: The hunk does not have as many lines"),
        (EDIT.format("a.py") + "+four\n", "8: This line is outside any hunk"),
        ("diff --git a/a.py b/b.py\nrename from a.py\nrename to b.py\n", "2: A patch may edit, add and delete"),
    ],
)
def test_a_bad_patch_is_refused_with_its_line(project, patch, message):
    with pytest.raises(BadInput, match=f"x.patch:{message}"):
        changes(project, patch.replace("{outside}", str(project.parent / "new.py")))


def test_the_copy_never_writes_through_a_link(project):
    (project / "large.txt").write_bytes(large := b"x" * 2**21)
    (project / "node_modules").mkdir()
    with scratch_copy(project) as scratch:
        with scratch.patched({project / "large.txt": b"small", project / "a.py": None, project / "new.py": b""}):
            assert (scratch.copy / "large.txt").read_bytes() == b"small" and not (scratch.copy / "a.py").exists()
        assert (scratch.copy / "a.py").read_text() == "one\ntwo\nthree\n" and not (scratch.copy / "new.py").exists()
        with pytest.raises(BadInput, match="installed"), scratch.patched({project / "node_modules/x.js": b""}):
            pass
    assert (project / "large.txt").read_bytes() == large and not list((project / "node_modules").iterdir())
    assert not scratch.copy.exists()
