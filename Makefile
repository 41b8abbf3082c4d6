# Every target installs what it needs into .venv. Pass more flags as ARGS="--seed 3".
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
IN_PARALLEL := --numprocesses 2 --dist worksteal

.PHONY: install train test test-long lint bench bench-finish bench-bridge soak docs rom
.PHONY: wine test-windows
.PHONY: cluster-up cluster-join cluster-down

# Training needs only Hotlap itself, and the Atari emulator if the game is one of its own.
PRODUCT := .venv/installed $(if $(findstring ALE/,$(GAME) $(ARGS)),.venv/installed-atari)
TOOLS := .venv/installed-dev

install: .venv/installed-atari

# A .venv that another Python made is replaced.
.venv/python-$(PYTHON_VERSION):
	@$(PYTHON) -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(PYTHON_VERSION)")' 2>/dev/null || \
	  { echo "Hotlap needs Python $(PYTHON_VERSION). Install it, or name it as in: make PYTHON=/path/to/python" >&2; exit 1; }
	@$(PYTHON) -m venv --clear .venv
	@touch $@

.venv/installed: .venv/python-$(PYTHON_VERSION) pyproject.toml constraints.txt
	@echo "Installing into .venv. The first time takes a few minutes."
	@$(BIN)/python $(PIP_INSTALL) --editable .
	@touch $@

.venv/installed-atari .venv/installed-dev: .venv/installed-%: .venv/installed
	@echo "Adding the $* packages to .venv."
	@$(BIN)/python $(PIP_INSTALL) --editable '.[$*]'
	@touch $@

train: $(PRODUCT)
	@$(BIN)/hotlap train $(ARGS)

# The values reach the shell as variables, so spaces and quotes in a path need no care.
FLAG = $${$(1):+--$(2) "$$$(1)"}
MACHINE_FLAGS = $(call FLAG,ROM,rom) $(call FLAG,BIZHAWK,bizhawk) $(call FLAG,CORE,core) $(call FLAG,ACTORS,actors) $(ARGS)

cluster-up: $(PRODUCT)
	@$(BIN)/hotlap cluster up $${GAME:+"$$GAME"} $(call FLAG,LISTEN,listen) $(call FLAG,RUN,run) $(MACHINE_FLAGS)

# The code goes by way of the environment, which other users cannot list.
cluster-join: $(PRODUCT)
	@HOTLAP_CODE="$$CODE" CODE= MAKEFLAGS= $(BIN)/hotlap cluster join $(MACHINE_FLAGS)

cluster-down: $(PRODUCT)
	@$(BIN)/hotlap cluster down

test: $(TOOLS)
	$(BIN)/pytest $(IN_PARALLEL) $(ARGS)

# Needs root, strace, iproute2 and Prometheus.
test-long: $(TOOLS)
	$(BIN)/pytest -m long $(ARGS)

# These two need root, debootstrap, micromamba and iproute2.
wine: .wine/prepared

.wine/prepared: tests/wine/prepare pyproject.toml constraints.txt .python-version | $(TOOLS)
	tests/wine/prepare
	@touch $@

# Linux would take the bytecode of the tests for its own, with the wrong paths in it.
test-windows: .wine/prepared
	PYTHONDONTWRITEBYTECODE=1 tests/wine/run python -m pytest $(IN_PARALLEL) --timeout 900 -rfEs $(ARGS)

# Needs luacheck.
lint: $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/windows
	$(BIN)/lint-imports --no-cache
	luacheck --quiet emulator_lua benchmarks/*.lua

# The peers go in folders of their own, on top of the product's packages.
PEER_INSTALL = rm -rf $(@D) && $(BIN)/python -m pip install --quiet --disable-pip-version-check --target $(@D) -r $<

.venv-peers/trainers/installed: benchmarks/peers/trainers.txt | $(TOOLS)
	$(PEER_INSTALL) --no-deps
	@touch $@

.venv-peers/torchrl/installed: benchmarks/peers/torchrl.txt | $(TOOLS)
	$(PEER_INSTALL) --no-compile
	@touch $@

# ARGS names rows: nature, banana, actor, replay, updates or waits.
bench: .venv-peers/trainers/installed $(if $(filter replay,$(or $(ARGS),replay)),.venv-peers/torchrl/installed)
	$(BIN)/python -m benchmarks $(ARGS)

bench-finish: .venv-peers/trainers/installed
	$(BIN)/python -m benchmarks finish

# Needs HOTLAP_BIZHAWK.
bench-bridge: $(TOOLS)
	$(BIN)/python -m benchmarks.bridge

# Half an hour. With HOTLAP_BIZHAWK it goes through the bridge.
soak: $(TOOLS)
	$(BIN)/python -m benchmarks.soak $(ARGS)

docs: $(PRODUCT)
	$(BIN)/python -m docs.settings_page

# Needs ca65 and ld65, from the cc65 package. Put the hashes that it prints in the game files.
rom: $(PRODUCT)
	$(BIN)/python -m cartridge.build
	$(BIN)/python -m cartridge.pro.build
	@sha1sum actors/games/*.sfc
