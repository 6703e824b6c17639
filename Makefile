PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
FLOORS ?= .venv-floors

.PHONY: demo test test-pandas3 test-floors lint bench bench-quick clean

demo: $(VENV)/.has-report
	mkdir -p build
	$(BIN)/eigenaxis fit examples/penguins.csv --standardize --exclude year
	$(BIN)/eigenaxis report examples/penguins.csv --standardize --exclude year --color species \
		-o build/penguins.html

test: $(VENV)/.has-test
	$(BIN)/pytest $(ARGS)

# anndata holds the environment at pandas 2, so pandas 3 goes beside it for the tests of frames.
test-pandas3: $(VENV)/.has-test
	$(BIN)/python -m pip install --quiet --upgrade --no-deps --target $(VENV)/pandas3 "pandas>=3"
	PYTHONPATH=$(abspath $(VENV))/pandas3 $(BIN)/pytest $(ARGS) tests/core/test_containers.py \
		tests/core/test_side_columns.py tests/analysis/test_labelled.py tests/estimator/test_pca_estimator.py

# The oldest releases that pyproject.toml allows. They have wheels for Python 3.11 and 3.12.
test-floors: $(FLOORS)/.has-floors
	$(FLOORS)/bin/pytest $(ARGS)

lint: $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# OpenBLAS must be left to pick the kernel for this processor. ONLY names some of the parts.
bench: $(VENV)/.has-bench
	$(BIN)/python -m compileall -q src
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ONLY)

bench-quick:
	$(MAKE) bench ONLY=quick

clean:
	rm -rf $(VENV) $(FLOORS) build dist

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

$(FLOORS)/.has-floors: pyproject.toml
	$(PYTHON) -m venv $(FLOORS)
	grep -oE '"[^" ]+>=[0-9.]+"' $< | sed -E 's/"|\[.*\]//g; s/>=/==/' > $(FLOORS)/floors.txt
	$(FLOORS)/bin/python -m pip install --quiet --constraint $(FLOORS)/floors.txt --editable ".[test]"
	touch $@
