PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BENCHMARKS ?= kernel experiments models gym_tasks lab environments rendering cea auto bbob minimize workers rhythms \
	uneven_calls analysis peers service wire finding dashboard studies width information

# A strict editable install links each file, so it is redone whenever the list of files changes.
SOURCES := $(sort $(shell find api analysis cli client core envs optimizers proto searches server web -type f -not -path '*/__pycache__/*'))
STAMP := $(VENV)/.installed-$(firstword $(shell echo $(SOURCES) | cksum))
INSTALL = $(BIN)/python -m pip install --quiet -c constraints.txt --config-settings editable_mode=strict -e

.PHONY: run test test-docs test-bits test-slow lint format install bench clean

run: $(STAMP)
	$(BIN)/evowalk search --target-fitness 0.6 --out walker.json

test: install
	$(BIN)/python -m pytest -n auto --maxprocesses 4

test-docs: install
	$(BIN)/python -m pytest tests/docs/check_examples.py

# Compiles the kernels again for other processors.
test-bits: install
	$(BIN)/python -m pytest tests/released/check_same_bits.py

# What is too slow for `make test`. The map of gaits needs pyribs, the tutorial a notebook's kernel,
# and the proof of the gym task's short cuts MuJoCo.
test-slow: install
	$(BIN)/python -m pip install --quiet -c constraints.txt ribs nbclient ipykernel mujoco
	$(BIN)/python -m pytest -n auto --maxprocesses 4 $(wildcard tests/slow/check_*.py tests/server/check_*.py)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	for system in linux win32 darwin; do $(BIN)/python -m mypy --platform $$system --cache-dir .mypy_cache/$$system || exit; done
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

install: $(STAMP)-dev

bench: install
	$(INSTALL) '.[bench]'
	$(BIN)/python -m pip install --quiet --no-deps gymnax==1.1.0  # It asks for an older Gymnasium than it needs.
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py || exit; done

clean:
	rm -rf $(VENV) build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(STAMP): pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	rm -f $(VENV)/.installed-* && touch $@

$(STAMP)-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	rm -f $(VENV)/.installed-* && touch $(STAMP) $@

-include make/*.mk
