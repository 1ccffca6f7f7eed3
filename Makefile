PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

# Nothing that make starts can reach real AWS.
export AWS_ACCESS_KEY_ID := local
export AWS_SECRET_ACCESS_KEY := local
export AWS_EC2_METADATA_DISABLED := true
export AWS_ENDPOINT_URL := http://127.0.0.1:9
export TEMPORAL_VERSION_CHECK_DISABLED := 1
unexport AWS_PROFILE AWS_SESSION_TOKEN
# Tests and benchmarks start many processes, which would each compile the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-fast upgrade clients lint docs chaos bench proof fuzz spring

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/cloudops demo

# Many tests wait on timers, so four processes pay even on two cores.
test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 4 --dist worksteal --quiet

# Without the tests that start a server, replay histories or take long. tests/conftest.py lists them.
test-fast: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist worksteal --quiet -m 'not slow'

# Installs each earlier release from git, and has today's code finish the work that it began.
upgrade: $(INSTALLED)
	$(BIN)/pytest --quiet tests/upgrade

# OpenTofu with the AWS provider, and ecs-deploy, beside cloudops on the local cloud. The first run fetches 350 MB.
clients: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --quiet tests/clients

# SIZE is the share of the runs to make.
proof: $(INSTALLED)
	$(BIN)/python -m tests.sweep.proof --size $(or $(SIZE),1) --seed $(or $(SEED),1)

docs: $(INSTALLED)
	$(BIN)/python -m orchestrator.reference

chaos: $(INSTALLED)
	$(BIN)/python -m tests.chaos --size $(or $(SIZE),200) --seed $(or $(SEED),1)

# SIZE is the number of inputs for each reader.
fuzz: $(INSTALLED)
	$(BIN)/python -m tests.fuzz --size $(or $(SIZE),2000) --seed $(or $(SEED),1)

# Needs Debian's default-jdk-headless and libspring-expression-java.
spring: $(INSTALLED)
	$(BIN)/python -m tests.expressions.against_spring --size $(or $(SIZE),30000) --seed $(or $(SEED),1)

bench: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks $(ONLY)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
