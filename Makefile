PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench clean

demo: $(VENV)/.has-report
	mkdir -p build
	$(BIN)/eigenaxis fit examples/penguins.csv --standardize --exclude year
	$(BIN)/eigenaxis report examples/penguins.csv --standardize --exclude year --color species \
		-o build/penguins.html

test: $(VENV)/.has-test
	$(BIN)/pytest

lint: $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# OpenBLAS must be left to pick the kernel for this processor. ONLY names some of the parts.
bench: $(VENV)/.has-bench
	$(BIN)/python -m compileall -q src
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ONLY)

clean:
	rm -rf $(VENV) build dist

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
