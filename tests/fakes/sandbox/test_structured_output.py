import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from delegate_check.fakes.sandbox.structured_output import structured_answer
from delegate_check.harness.program_endings import NotModelled


class Finding(BaseModel):
    text: str
    level: Literal["low", "high"]
    line: int = Field(gt=0)
    related: list["Finding"] = []


class Review(BaseModel):
    approved: bool
    score: float = Field(ge=0, le=1)
    summary: str | None
    findings: list[Finding] = Field(min_length=2)


def test_the_answer_fits_the_schema_and_holds_the_text():
    review = Review.model_validate_json(json.dumps(structured_answer(Review.model_json_schema(), "42")), strict=True)

    assert (review.summary, review.findings[1].text) == ("42", "42")


@pytest.mark.parametrize(
    ("schema", "named"),
    [
        ({"type": "object", "properties": {"ok": {"type": "boolean"}}}, "no string can hold it"),
        ({"type": "string", "pattern": "a+"}, "pattern"),
        ({"$ref": "#"}, "deep"),
        ({"type": "array", "minItems": 10**9}, "values"),
        ({"properties": 3}, "malformed"),
    ],
)
def test_a_schema_that_we_cannot_fit_is_named(schema, named):
    with pytest.raises(NotModelled, match=named):
        structured_answer(schema, "42")
