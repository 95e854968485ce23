# Every target sets up .venv for itself, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test lint benchmark verdicts operations kernelbench-budgets server-faults server-load

demo: $(READY)
	$(BIN)/judge run causal_attention submissions/causal_attention/accepted/1_naive.cu

test: $(READY)
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal -ra --durations=10

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# These two need a GPU.
benchmark: $(READY)
	$(BIN)/python -m benchmarks.goals

verdicts: $(READY)
	$(BIN)/python -m benchmarks.verdicts
	$(BIN)/python -m benchmarks.verdicts --fast-math --rounds 1
	$(BIN)/python -m benchmarks.margins causal_attention attention_with_sinks grouped_query_attention

# The error budget against torch's own samples, and against KERNELBENCH, the path of a checkout.
operations: $(READY)
	$(BIN)/python -m benchmarks.operations --jobs 2

kernelbench-budgets: $(READY)
	$(BIN)/python -m benchmarks.kernelbench_budgets $(KERNELBENCH) --jobs 2

server-faults: $(READY)
	$(BIN)/python -m benchmarks.server_faults

server-load: $(READY)
	$(BIN)/python -m benchmarks.server_load

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
