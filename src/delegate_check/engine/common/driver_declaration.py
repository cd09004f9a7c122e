"""What every kind of driver may say in the result of `start`."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

DeadlineSeconds = Annotated[
    float,
    Field(gt=0, le=7 * 24 * 3600, description="Every call ends within this, even if the backend never answers."),
]


class DriverDeclaration(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True, use_attribute_docstrings=True)

    protocol: Literal[1, 2]
    """The version that the driver speaks."""
    env: dict[str, str] = {}
    """Variables for each process but the first, such as {"MY_URL": "{a2a.url}"}."""
