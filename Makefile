# Every target installs what it needs into .venv. Pass more flags as ARGS="--seed 3".
PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: install train test test-long lint bench bench-finish bench-bridge soak docs rom
.PHONY: cluster-up cluster-join cluster-down

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Hotlap needs Python 3.11 or newer. Name one with PYTHON=python3.12.")'
	@echo "Installing into .venv. The first time takes a few minutes."
	@$(PYTHON) -m venv .venv
	@$(BIN)/python $(PIP_INSTALL) --editable '.[dev]'
	@touch $@

train: install
	@$(BIN)/hotlap train $(ARGS)

# The values reach the shell as variables, so spaces and quotes in a path need no care.
FLAG = $${$(1):+--$(2) "$$$(1)"}
MACHINE_FLAGS = $(call FLAG,ROM,rom) $(call FLAG,BIZHAWK,bizhawk) $(call FLAG,ACTORS,actors) $(ARGS)

cluster-up: install
	@$(BIN)/hotlap cluster up $${GAME:+"$$GAME"} $(call FLAG,LISTEN,listen) $(call FLAG,RUN,run) $(MACHINE_FLAGS)

# The code goes by way of the environment, which other users cannot list.
cluster-join: install
	@HOTLAP_CODE="$$CODE" CODE= MAKEFLAGS= $(BIN)/hotlap cluster join $(MACHINE_FLAGS)

cluster-down: install
	@$(BIN)/hotlap cluster down

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

# Needs root, strace, iproute2 and Prometheus.
test-long: install
	$(BIN)/pytest -m long $(ARGS)

# Needs luacheck.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	luacheck --quiet emulator_lua benchmarks/*.lua

# The peers go in folders of their own, on top of the product's packages.
PEER_INSTALL = rm -rf $(@D) && $(BIN)/python -m pip install --quiet --disable-pip-version-check --target $(@D) -r $<

.venv-peers/trainers/installed: benchmarks/peers/trainers.txt | install
	$(PEER_INSTALL) --no-deps
	@touch $@

.venv-peers/torchrl/installed: benchmarks/peers/torchrl.txt | install
	$(PEER_INSTALL) --no-compile
	@touch $@

# ARGS names rows: nature, banana, actor, replay, updates or waits.
bench: .venv-peers/trainers/installed $(if $(filter replay,$(or $(ARGS),replay)),.venv-peers/torchrl/installed)
	$(BIN)/python -m benchmarks $(ARGS)

bench-finish: .venv-peers/trainers/installed
	$(BIN)/python -m benchmarks finish

# Needs HOTLAP_BIZHAWK.
bench-bridge: install
	$(BIN)/python -m benchmarks.bridge

# Half an hour. With HOTLAP_BIZHAWK it goes through the bridge.
soak: install
	$(BIN)/python -m benchmarks.soak $(ARGS)

docs: install
	$(BIN)/python -m docs.settings_page

# Needs ca65 and ld65, from the cc65 package. Put the hashes that it prints in the game files.
rom: install
	$(BIN)/python -m cartridge.build
	$(BIN)/python -m cartridge.pro.build
	@sha1sum actors/games/*.sfc
