import json
import re
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from delegate_check.engine.catalog.suites import claims_of, suite_names
from delegate_check.engine.gate.baseline import read_baseline
from delegate_check.engine.gate.settings import Settings
from delegate_check.scenarios.documents import read_document
from schemas.generate import files
from tests.reports.samples import ordinary

ROOT = Path(__file__).parents[2]
SCHEMAS = files()
GUIDE = (ROOT / "docs/gate.md").read_text()


def validator(name):
    return Draft202012Validator(json.loads(SCHEMAS[f"{name}.schema.json"]))


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_published_schemas_are_current(name):
    Draft202012Validator.check_schema(json.loads(SCHEMAS[name]))
    is_current = (ROOT / "schemas" / name).read_text(encoding="utf-8") == SCHEMAS[name]
    assert is_current, "Run: python schemas/generate.py"


def test_every_claim_fits_the_scenario_schema():
    scenario = validator("scenario")
    claims = [claim for suite in suite_names() for claim in claims_of(suite)]
    assert claims and not [
        (claim.id, error.message) for claim in claims for error in scenario.iter_errors(claim.document.data)
    ]


@pytest.mark.parametrize(
    ("step", "valid"),
    [
        ("restart", True),
        ({"restart": None}, True),
        ({"parallel": ["heal", ["crash", {"wait": {"seconds": 1}}]]}, True),
        ("wait", False),
        ({"dispach": {}}, False),
        ({"dispatch": {"operaton": "a"}}, False),
        ({"variants": {"one": [{"fault": {"kind": "meteor"}}]}}, False),
        ({"heal": {}, "restart": {}}, False),
    ],
)
def test_the_scenario_schema_knows_steps_and_their_arguments(step, valid):
    assert validator("scenario").is_valid({"format": 1, "id": "a.b", "steps": [step]}) == valid


def test_the_examples_of_the_guide_fit_their_schemas_and_load(tmp_path):
    settings = tomllib.loads(re.search(r"```toml\n(.*?)```", GUIDE, re.DOTALL)[1])["tool"]["delegate-check"]
    validator("settings").validate(settings)
    assert Settings.model_validate(settings).baseline and not validator("settings").is_valid({"sujbect": "a"})
    file = tmp_path / "known.yaml"
    file.write_text(re.search(r"```yaml\n(format.*?)```", GUIDE, re.DOTALL)[1])
    validator("baseline").validate(read_document(file).data)
    assert len(read_baseline(file).entries) == 3
    assert not validator("baseline").is_valid({"format": 1, "excused": [{"claim": "a.b"}]})


def test_evidence_fits_its_schema():
    validator("evidence").validate(json.loads(ordinary().to_json()))
    assert not validator("evidence").is_valid({})
