PYTHON ?= python3
BIN := .venv/bin
KAFKA_PORT ?= 9092
FLEET := replays large-fleet model-limit growth growth-to-limit junk

.PHONY: generate demo test quick lint kafka bench-alerts bench bench-fleet bench-history bench-join soak docs

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,bench]'
	touch $@ .venv/.run

demo: .venv/.run
	$(BIN)/f1mon demo

# Many of the tests mostly wait for other programs, so three at a time suit two cores.
test: .venv/.dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder --durations 15

quick: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not program and not slow"

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.PHONY: chaos bench-scaling

chaos: .venv/.dev
	CHAOS=long $(BIN)/pytest tests/chaos --capture no --timeout 1800 --durations 5

bench-scaling: .venv/.dev
	$(BIN)/python -m benchmarks.scaling

kafka: .venv/.dev
	$(BIN)/python -m tests.broker --port $(KAFKA_PORT)

generate: .venv/.dev
	$(BIN)/python -m grafana.source
	$(BIN)/python -m deploy.wrap_rules

.venv/%/.done: benchmarks/alerts/%.txt | $(BIN)/python
	$(BIN)/python -m venv .venv/$*
	.venv/$*/bin/pip install --quiet --requirement $<
	touch $@

# One core. Padding the heap saves the page faults of large arrays that come and go.
bench-alerts: .venv/.dev .venv/evidently/.done .venv/nannyml/.done
	OPENBLAS_NUM_THREADS=1 MALLOC_MMAP_MAX_=0 MALLOC_TOP_PAD_=268435456 \
		$(BIN)/python -m benchmarks.alerts $(SCENARIOS)

bench: .venv/.dev
	$(BIN)/python -m benchmarks speed tasks features client kafka memory scrape-cpu scrapes $(FLEET)

bench-fleet: .venv/.dev
	$(BIN)/python -m benchmarks $(FLEET)

bench-history: .venv/.dev
	$(BIN)/python -m benchmarks history-year history-ingestion

bench-join: .venv/.dev
	$(BIN)/python -m benchmarks join maturity stores capacity

soak: .venv/.dev
	$(BIN)/python -m benchmarks soak

docs: .venv/.dev
	$(BIN)/python -m tests.docs.reference
