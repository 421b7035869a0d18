PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
INSTALLED := .venv/installed
WITHOUT_DATABASE := tests/core tests/formats tests/harvest

.PHONY: run test test-postgres try-install ci ci-clients ci-engines ci-checks clients lint format bench constraints

run: $(INSTALLED)
	@exec $(BIN)/aim serve $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

test-postgres: $(INSTALLED)
	.ci/with-postgres $(MAKE) test

try-install: $(INSTALLED)
	.ci/try-install $(ARGS)

# Three lanes, which .ci/run runs side by side.
ci: ci-engines ci-clients ci-checks

# In one process, so that each client acts out its story only once.
ci-clients: $(INSTALLED) clients
	$(BIN)/pytest --quiet tests/clients

ci-engines: PYTEST := $(BIN)/pytest --quiet --dist worksteal --ignore tests/clients
ci-engines: $(INSTALLED)
	$(PYTEST) --numprocesses 3
	.ci/with-postgres $(PYTEST) --numprocesses 3 $(addprefix --ignore ,$(WITHOUT_DATABASE))

ci-checks: $(INSTALLED)
	$(MAKE) --no-print-directory lint
	.ci/try-install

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
	@$(BIN)/python -m benchmarks $(ARGS)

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
