from pathlib import Path

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings


class Settings(BaseSettings):
    """Each is read from the environment variable of its name."""

    database_url: str = "postgresql://localhost/desk"
    workdir: Path = Path("results")
    state_dir: Path = Path("state")
    lease_seconds: float = Field(default=120, gt=0)
    worker_period_seconds: float = Field(default=30, gt=0)
    page_size: int = Field(default=50, ge=2)
    page_cap: int = Field(default=10, ge=1)

    multica_url: str = ""
    multica_token: SecretStr = SecretStr("")
    multica_workspace_id: str = ""
    multica_workspace_slug: str = ""
    multica_agent_id: str = ""
    sandbox_url: str = ""
    sandbox_token: SecretStr = SecretStr("")

    @property
    def has_multica(self) -> bool:
        return bool(self.multica_url and self.multica_token and self.multica_workspace_id and self.multica_agent_id)


settings = Settings()
