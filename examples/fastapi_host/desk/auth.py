import hashlib
import secrets
from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from .database import ApiKey, Session

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def issue_key(project_id: str) -> str:
    key = secrets.token_urlsafe()
    async with Session.begin() as session:
        session.add(ApiKey(digest=_digest(key), project_id=project_id))
    return key


async def require_member(project_id: str, bearer: Bearer) -> None:
    async with Session() as session:
        key = bearer and await session.get(ApiKey, _digest(bearer.credentials))
    if not key:
        raise HTTPException(401, headers={"WWW-Authenticate": "Bearer"})
    if key.project_id != project_id:
        raise HTTPException(404)


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
