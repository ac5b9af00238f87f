PYTHON ?= python3
BIN := .venv/bin

.PHONY: test slow system thorough oldest lint docs demo

test: .venv/dev
	$(BIN)/pytest -n 2 --dist loadgroup

slow: .venv/dev
	$(BIN)/pytest -n 2 --dist loadgroup -m 'slow and not system and not thorough'

system: .venv/dev
	$(BIN)/pytest -n 2 --dist loadgroup -m system

thorough: .venv/dev
	$(BIN)/pytest -n 2 -m thorough tests/estimators

oldest:
	$(PYTHON) -m venv .venv-oldest
	$(PYTHON) -m tests.oldest > .venv-oldest/bounds.txt
	.venv-oldest/bin/pip install --quiet --editable '.[test]' --constraint .venv-oldest/bounds.txt
	.venv-oldest/bin/pytest -n 2 --dist loadgroup -m 'not thorough and not downloads and not pgvector and not firefox'

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes @biomejs/biome@2.3.8 ci --error-on-warnings

docs: .venv/dev
	$(BIN)/mkdocs build
	@echo "To read and search the manual, run:"
	@echo "  $(BIN)/mkdocs serve"

demo: .venv/installed
	$(BIN)/python examples/demo_tables.py demo
	cd demo && ../$(BIN)/python ../examples/method.py
	$(BIN)/farmetric metric demo/tumours.csv --target diagnosis --report demo/metric.html -o demo/metric.farm
	$(BIN)/farmetric fit demo/tumours.csv --target diagnosis --max-features 8 --seed 0 -o demo/tumours.farm
	$(BIN)/farmetric predict demo/tumours.farm demo/new-tumours.csv -o demo/predictions.csv
	@head -n 6 demo/predictions.csv
	$(BIN)/farmetric report demo/tumours.farm demo/new-tumours.csv -o demo/report.html
	@echo "To explore the model in your browser, run:"
	@echo "  $(BIN)/farmetric explore demo/tumours.farm"

docs/images/report.png: demo .venv/dev
	$(BIN)/python -m tests.apps.report.browser demo/report.html $@

docs/images/metric.png: demo
	cp demo/metric.png $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q src
	touch $@
