# Every target sets up .venv for itself, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test test-all lint benchmark verdicts operations kernelbench-budgets server-faults server-load
.PHONY: extensions other-cards lowest-versions
.PHONY: kernelbench-models kernelbench-rate mutants

demo: $(READY)
	$(BIN)/judge run causal_attention submissions/causal_attention/accepted/1_naive.cu

test: $(READY)
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal -ra --durations=10

# Also the long tests, and every example file on every case and for every card.
test-all: $(READY)
	ALL_TESTS=1 $(MAKE) test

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

kernelbench-models: $(READY)
	$(BIN)/python -m benchmarks.kernelbench_models $(KERNELBENCH) --jobs 4

# RUN is a folder of solutions, named as in KernelBench's runs.
kernelbench-rate: $(READY)
	$(BIN)/python -m benchmarks.kernelbench_rate $(KERNELBENCH) $(RUN)

# The share of wrong mutants that one grading catches. It goes on from its ledger, mutants.jsonl.
mutants: $(READY)
	$(BIN)/python -m benchmarks.mutants --jobs 2

# Builds every file in submissions/ for sm_75, sm_80, sm_89 and sm_120.
other-cards: $(READY)
	ALL_TESTS=1 $(BIN)/pytest --numprocesses=auto tests/test_other_cards.py

# Holds the light builds of torch's extensions against stock ones. A GPU adds whole gradings.
extensions: $(READY)
	STOCK_BUILDS=1 $(BIN)/pytest tests/forms/extensions

# The tests, at the lowest version of each dependency that pyproject.toml allows. Several GB.
LOWEST := .venv/lowest
lowest-versions:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip compile --quiet --python $(LOWEST)/bin/python \
		--resolution lowest-direct pyproject.toml --output-file $(LOWEST)/versions.txt
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/versions.txt --editable '.[dev]'
	$(LOWEST)/bin/pytest --numprocesses=auto --maxprocesses=4 -ra $(TESTS)

server-faults: $(READY)
	$(BIN)/python -m benchmarks.server_faults

server-load: $(READY)
	$(BIN)/python -m benchmarks.server_load

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
