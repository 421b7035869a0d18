# The system's own build comes first if it can make a venv: it is faster than one that pyenv built.
USABLE := import ensurepip, sys; assert sys.version_info.releaselevel == "final"
PYTHON ?= $(shell /usr/bin/python3.11 -c '$(USABLE); print(sys.executable)' 2>/dev/null \
	|| command -v python3.11 || command -v python3)
WORKERS := auto
# Gemini CLI runs only when it is named: make test-clients CLIENTS=gemini
CLIENTS := claude,codex
BIN := .venv/bin
INSTALLED := .venv/installed
PYTEST = $(BIN)/pytest --numprocesses $(WORKERS) --maxprocesses 4 --dist worksteal

# Without bytecode, every process would compile A.I.M. and its tests again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-all test-postgres test-clients try-install ci ci-engines ci-postgres ci-checks clients lint format bench constraints

run: $(INSTALLED)
	@exec $(BIN)/aim serve $(ARGS)

test: $(INSTALLED)
	$(PYTEST) -m "not slow" $(ARGS)

test-all: $(INSTALLED)
	$(PYTEST) $(ARGS)

test-postgres: $(INSTALLED)
	.ci/with-postgres $(MAKE) test-all

# In one process, so that each client acts out its story only once.
test-clients: $(INSTALLED) clients
	$(BIN)/pytest tests/system/clients --clients=$(CLIENTS) $(ARGS)

try-install: $(INSTALLED)
	.ci/try-install $(ARGS)

# Two lanes, which .ci/run runs side by side. They leave out tests/system/clients, where even
# the tests without a real client need namespaces.
ci: ci-engines ci-checks

REST := --quiet --ignore tests/system/clients
# The quick tests whose SQL differs most between the engines.
QUICK_DATABASE := $(addprefix tests/aim_site/,accounts backup doctor worker) \
	$(addprefix tests/conversations/,importer index judge projects runtime search sharing) \
	$(addprefix tests/conversations/,upkeep usage views) \
	$(addprefix tests/pipeline/,overview waterfall)
# The slow tests that depend on the engine: migrations, backups, locks, kills, and every route once.
SLOW_DATABASE := $(addprefix tests/system/,engines kept) tests/aim_site/backup \
	$(addprefix tests/system/faults/,test_crowd.py test_server.py test_workers.py) \
	tests/system/privacy/test_walk.py::test_the_calls_work_for_those_whom_they_are_meant_for

# Slow tests often wait for other processes, so a third worker keeps two cores busy.
ci-engines: $(INSTALLED)
	$(MAKE) test WORKERS=2 ARGS="$(REST)"
	$(MAKE) test-all WORKERS=3 ARGS="$(REST) -m slow"
	.ci/with-postgres $(MAKE) ci-postgres

ci-postgres: $(INSTALLED)
	$(MAKE) test WORKERS=3 ARGS="$(REST) $(QUICK_DATABASE)"
	$(MAKE) test-all WORKERS=3 ARGS="$(REST) -m slow $(SLOW_DATABASE)"

ci-checks: $(INSTALLED)
	$(MAKE) lint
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

# Pins the newest versions that pyproject.toml allows. Use the oldest Python that is supported.
constraints:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

.clients/installed: tests/system/clients/package.json
	mkdir -p .clients
	cp $< .clients/
	npm install --prefix .clients --engine-strict --ignore-scripts --no-package-lock --no-audit --no-fund
	touch $@
