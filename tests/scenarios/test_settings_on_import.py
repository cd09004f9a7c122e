import pytest

from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.loading import load_subjects

SETTINGS = "from pydantic_settings import BaseSettings\nclass Settings(BaseSettings):\n    acme_url: str\nSettings()"


@pytest.mark.parametrize(
    ("source", "has_hint"), [("import os\nos.environ['ACME_URL']", True), (SETTINGS, True), ("{}['ACME_URL']", False)]
)
def test_a_variable_that_is_required_on_import_gets_a_hint(tmp_path, source, has_hint):
    (tmp_path / "needy.py").write_text(source)
    with pytest.raises(BadInput, match=r"needy\.py:\d") as refusal:
        load_subjects(str(tmp_path / "needy.py"))
    assert ("inside the factory" in str(refusal.value)) == has_hint
