# Every target sets up .venv for itself, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test lint benchmark verdicts server-faults server-load

demo: $(READY)
	$(BIN)/judge run causal_attention submissions/causal_attention/accepted/1_naive.cu

test: $(READY)
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal -ra --durations=10

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# These two need a GPU.
benchmark: $(READY)
	$(BIN)/python benchmarks/goals.py

verdicts: $(READY)
	$(BIN)/python benchmarks/verdicts.py

server-faults: $(READY)
	$(BIN)/python benchmarks/server_faults.py

server-load: $(READY)
	$(BIN)/python benchmarks/server_load.py

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
