"""A service that delegates tasks and imports Multica issues. Run it with `uvicorn desk.main:app`."""
