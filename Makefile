PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# A process a core, each with one thread: the tests' matrices are too small to share out. The longest tests
# are neighbours, so an idle process takes over those that wait.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal
CONSTRAINTS ?= constraints.txt

.PHONY: benchmarks demo docs gpu-check test test-floors test-slow lint install

# Two assays of the same wines, each alone and fused.
demo: install
	$(BIN)/spanfuse evaluate askf wine --view basics=1-5 --view phenols=6-9 --drop 10-13 --by-view

test: install
	$(PYTEST) $(PYTEST_FLAGS)

# The manual as a site, in build/site.
docs: install
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/site

test-slow: install
	$(PYTEST) -m slow

# The quick tests again, on the oldest release of each dependency that pyproject.toml allows. Their own newer
# dependencies warn of what the old releases still use.
test-floors:
	mkdir -p $(VENV)-floors
	($(PYTHON) .ci/floors.py && cat constraints.txt) > $(VENV)-floors/constraints.txt
	PYTEST_ADDOPTS="-W ignore::DeprecationWarning" $(MAKE) test VENV=$(VENV)-floors CONSTRAINTS=$(VENV)-floors/constraints.txt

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

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint $(CONSTRAINTS) --editable ".[dev]"
	touch $@
