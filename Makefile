PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
FLOORS := $(VENV)-floors
# A process a core, each with one thread: the tests' matrices are too small to share out. The longest tests
# are neighbours, so an idle process takes over those that wait.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
PYTEST := -P -m pytest -q -n auto --maxprocesses 4 --dist worksteal
# pip compiles no bytecode, since most modules are never imported. Python keeps that of those which are.
PIP_INSTALL := -m pip install --quiet --no-compile --editable ".[dev]"
unexport PYTHONDONTWRITEBYTECODE

.PHONY: benchmarks demo docs gpu-check test test-floors test-slow lint install install-floors

# Two assays of the same wines, each alone and fused.
demo: install
	$(BIN)/spanfuse evaluate askf wine --view basics=1-5 --view phenols=6-9 --drop 10-13 --by-view

test: install
	$(ONE_THREAD) $(BIN)/python $(PYTEST) $(PYTEST_FLAGS)

# The manual as a site, in build/site.
docs: install
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/site

test-slow: install
	$(ONE_THREAD) $(BIN)/python $(PYTEST) -m slow

# The quick tests again, on the oldest release of each dependency that pyproject.toml allows. Their own newer
# dependencies warn of what the old releases still use.
test-floors: install-floors
	$(ONE_THREAD) NUMBA_CACHE_DIR=$(abspath $(FLOORS))/numba $(FLOORS)/bin/python $(PYTEST) -W ignore::DeprecationWarning

benchmarks: install
	$(BIN)/python benchmarks/run.py $(DATA) $(ONLY)

gpu-check: install
	$(BIN)/python benchmarks/gpu_check.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: $(VENV)/.installed

install-floors: $(FLOORS)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python $(PIP_INSTALL) --constraint constraints.txt
	touch $@

# torch is the same release in both environments, and most of their size, so this one links to it.
$(FLOORS)/.installed: $(VENV)/.installed .ci/floors.py
	$(PYTHON) -m venv --clear $(FLOORS)
	ln -s $(foreach name,torch torchgen functorch torch-*,$(abspath $(VENV))/lib/*/site-packages/$(name)) $(FLOORS)/lib/*/site-packages
	$(PYTHON) .ci/floors.py > $(FLOORS)/constraints.txt
	$(FLOORS)/bin/python $(PIP_INSTALL) --constraint constraints.txt --constraint $(FLOORS)/constraints.txt
	touch $@
