# Each target installs what it needs into .venv. See docs/development.md.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
LAYOUT := build/layout
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup
BENCHMARKS := replay replay_cost verdicts history long_history check compare reports dumping dumping_mindspore recording startup sandbox
check_ARGS = $(if $(TREE),"$(TREE)") $(if $(PEERS),--peers "$(PEERS)")
replay_ARGS = $(ARGS)
history_ARGS = $(ARGS)
compare_ARGS = $(if $(MSPROBE),--msprobe "$(MSPROBE)")

.PHONY: demo test lint format docs test-runtimes bytecode bench constraints clean

demo: $(VENV)/demo.installed
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh fixtures/demo/run.sh

test: lint bytecode
	$(PYTEST) -m "not runtimes" $(ARGS)

test-runtimes: bytecode
	$(BIN)/python tests/environments/build.py
	$(PYTEST) -m runtimes $(ARGS)

# The tests start porter hundreds of times, also where PYTHONDONTWRITEBYTECODE is set.
bytecode: $(VENV)/dev.installed
	@$(BIN)/python -m compileall -q porter rules tests/support tests/dumps

# mypy and import-linter read a copy laid out like the wheel, with rules/ as porter/rules/.
lint: $(VENV)/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	@rm -rf $(LAYOUT)/porter && mkdir -p $(LAYOUT)
	@cp -Rp porter pyproject.toml $(LAYOUT) && cp -Rp rules/. $(LAYOUT)/porter/rules
	cd $(LAYOUT) && ../../$(BIN)/mypy porter ../../benchmarks/*.py
	cd $(LAYOUT) && ../../$(BIN)/lint-imports --no-cache

format: $(VENV)/dev.installed
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

docs: $(VENV)/dev.installed
	$(BIN)/porter explain --markdown > docs/rules.md

# A benchmark that misses its target fails, but does not keep the others from running.
bench:
	@$(MAKE) --keep-going --jobs 1 --no-print-directory $(BENCHMARKS:%=bench-%)

bench-%: $(VENV)/dev.installed
	$(if $(filter verdicts,$*),$(BIN)/python tests/environments/build.py tf215)
	$(if $(filter replay% history,$*),$(BIN)/python tests/environments/build.py tf115 tf26 tf215 ms)
	$(BIN)/python -m benchmarks.$* $($*_ARGS)

constraints:
	uv pip compile pyproject.toml --group dev --universal --python-version 3.10 \
		--no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)

clean:
	rm -rf $(VENV) build dist

# uv is faster. pip comes with Python, and reads dependency groups from 25.1 on.
ifneq ($(shell command -v uv),)
INSTALL := uv pip install --quiet --compile-bytecode --python $(BIN)/python
else
INSTALL := $(BIN)/python -m pip install --quiet "pip>=25.1" && $(BIN)/python -m pip install --quiet
endif

$(VENV)/created:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 10) or sys.exit("porter needs Python 3.10 or newer: run make PYTHON=/path/to/python")'
	$(PYTHON) -m venv --clear $(VENV)
	@touch $@

$(VENV)/%.installed: $(VENV)/created pyproject.toml constraints.txt
	$(INSTALL) --constraint constraints.txt --editable . --group $*
	@touch $@
