# Every target installs what it needs into .venv. OPTIONS is passed to the command unchanged.
# PYTHON only runs scripts/bootstrap.py, so any version from 3.9 works.
PYTHON ?= python3
CONFIG ?= fast
BOARD ?= ulx3s
BIN := .venv/bin
TRITWAVE := $(BIN)/tritwave
PYTEST := $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder
REGRESS = $(TRITWAVE) regress --jobs 2 $(OPTIONS)
COVERAGE_TESTS := tb/tests/system/test_coverage_and_mutation.py

# Sample recordings and cell libraries, if a copy is next to the checkout.
export TRITWAVE_DATA ?= $(CURDIR)/../shared/data

# The file name is passed through the environment, so that it may contain any character.
unexport EVENTS
export TRITWAVE_EVENTS := $(value EVENTS)

# Hundreds of short simulator runs each start Python, and most builds take longer than their runs.
test test-slow regress coverage mutate: export PYTHONDONTWRITEBYTECODE :=
test test-slow regress coverage mutate: export TRITWAVE_QUICK_BUILD ?= 1

.PHONY: sim verilog data train bench report bitstream clean
.PHONY: test test-slow test-install regress formal coverage mutate lint
.PHONY: install-core install-train install-fpga install-test

sim: install-core
	@$(TRITWAVE) sim --config "$(CONFIG)" $(OPTIONS) $${TRITWAVE_EVENTS:+-- "$$TRITWAVE_EVENTS"}

verilog: install-core
	$(TRITWAVE) generate --config "$(CONFIG)" --out build/verilog $(OPTIONS)

data: install-core
	$(TRITWAVE) data $(OPTIONS)

train: install-train
	$(TRITWAVE) train paper --data data $(OPTIONS)

bench: install-core
	$(TRITWAVE) bench $(OPTIONS)

report: install-core
	$(TRITWAVE) report --config "$(CONFIG)" $(OPTIONS)

bitstream: install-fpga
	$(BIN)/python "examples/$(BOARD)/build.py" $(OPTIONS)

test: install-test
	$(PYTEST) -m "not slow" $(OPTIONS)

test-slow: install-test
	$(PYTEST) -m slow --ignore $(COVERAGE_TESTS) $(OPTIONS)

test-install: install-test
	$(PYTEST) scripts/tests/test_install.py $(OPTIONS)

regress: install-core
	$(REGRESS) --random-configs 28 --networks 40 --inferences 8
	$(REGRESS) --config fast --config compact --seed 2000 --networks 100
	$(REGRESS) $(addprefix --config detection:,0 1 2 3 4 5 6 7) --seed 5000
	$(REGRESS) --config paper --config tenn --seed 3000
	$(REGRESS) --quantised-configs 16 --seed 5000 --networks 40 --inferences 6
	$(REGRESS) --config audio:0 --config audio:1 --config audio:2 --config audio:3 --seed 6000
	$(REGRESS) --config audio --config detect --seed 7000
	$(REGRESS) --config tiny --seed 4000 --networks 700 --inferences 50

formal: install-core
	$(TRITWAVE) formal $(OPTIONS)

coverage: install-test
	$(BIN)/pytest -s $(COVERAGE_TESTS)::test_coverage $(OPTIONS)

mutate: install-test
	$(BIN)/pytest -s $(COVERAGE_TESTS)::test_mutation $(OPTIONS)

lint: install-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

clean:
	rm -rf build

install-core install-train install-fpga install-test:
	@$(PYTHON) scripts/bootstrap.py $(filter-out core,$(@:install-%=%))
