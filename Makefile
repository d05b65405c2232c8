PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# Passed through the environment, so that the shell never reads the name as a command.
override MACHINE := $(value MACHINE)
export MACHINE

.PHONY: claims test lint benchmarks

claims: $(VENV)/installed
	@test -n "$$MACHINE" || { echo "Name this machine: make claims MACHINE=Comp_2" >&2; exit 2; }
	$(BIN)/pytest claims/ --jitfold-machine="$$MACHINE" --benchmark-quiet

test: $(VENV)/installed
	$(BIN)/pytest

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/installed
	$(BIN)/pip install --quiet -e ".[bench]"
	$(BIN)/python -m benchmarks

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -e ".[test,lint]"
	touch $@
