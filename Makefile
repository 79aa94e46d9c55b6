PYTHON ?= python3
BIN := .venv/bin

# The install compiles no bytecode, so without a cache each process would compile torch's anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint gpu hosts docs

# The stamp, not the folder, says that the install finished.
.venv: .venv/.installed
	@touch $@

.venv/.installed: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile -r requirements-dev.txt
	@touch $@

demo: .venv
	$(BIN)/gkat demo

test: .venv
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal

# Every check and timing that takes a device.
gpu: .venv
	$(BIN)/python -m pytest -q --device cuda
	$(BIN)/python -m benchmarks.speed --device cuda

# torchrun across two network namespaces, which only root can make.
hosts: .venv
	GKAT_SLOW=1 $(BIN)/python -m pytest -q -s -rs tests/training/test_hosts.py

docs: .venv
	$(BIN)/python docs/make_reference.py

lint: .venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
