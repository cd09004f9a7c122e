# Each target sets up what it needs in .venv. PYTHON may be any Python from 3.11 to 3.14.
PYTHON ?= python3
BIN := .venv/bin
# The tests start many Python processes, and each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint docs benchmarks field

demo: .venv/demo-installed
	$(BIN)/delegate-check demo

test: .venv/dev-installed
	$(BIN)/pytest -n auto --dist worksteal -q -m "not slow"

test-slow: .venv/dev-installed
	$(BIN)/pytest -n auto --dist worksteal -q -m slow

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev-installed
	$(BIN)/python docs/generate.py
	$(BIN)/python schemas/generate.py

benchmarks: .venv/dev-installed
	$(BIN)/python -m benchmarks

field: .venv/dev-installed
	$(BIN)/python -m field run
	$(BIN)/python -m field reproduce
	$(BIN)/python -m field fixes
	$(BIN)/python -m field page

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[host]'
	touch $@

# The tests use many real client libraries, which uv installs in seconds where pip takes minutes.
.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet uv
	UV_SYSTEM_CERTS=1 $(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	touch $@
