PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run test test-postgres clients lint format bench constraints

run: $(INSTALLED)
	@exec $(BIN)/aim serve $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 $(ARGS)

test-postgres: $(INSTALLED)
	.ci/with-postgres $(MAKE) test

clients: .clients/installed

# Loading the settings creates a data folder, which must not be the developer's own.
lint: export AIM_HOME := $(CURDIR)/.venv/aim-home
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.hooks
	$(BIN)/python -m benchmarks.serving

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

.clients/installed: tests/clients/package.json
	mkdir -p .clients
	cp $< .clients/
	npm install --prefix .clients --engine-strict --ignore-scripts --no-package-lock --no-audit --no-fund
	touch $@
