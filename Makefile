PYTHON ?= python3
BIN := .venv/bin

# The shell takes these from its environment, so that their text is never read as a command.
export BLOCK SEED NAME TARGET
# Unlike those, these may hold a $, which make would expand.
override MODEL := $(value MODEL)
override TEXT := $(value TEXT)
override IMAGE := $(value IMAGE)
override TOKENS := $(value TOKENS)
export MODEL TEXT IMAGE TOKENS
DOJIX := set -f; $(BIN)/dojix

.PHONY: verilog sim waves synth formal coverage mutate sweep bench infer tables docs lint test soak clean
.PHONY: venv venv-nn venv-dev

verilog: venv
	@$(DOJIX) verilog $$BLOCK

sim: venv
	@$(DOJIX) sim $$BLOCK $${SEED:+--seed "$$SEED"} $(if $(filter-out 0,$(WAVES)),--waves)

waves: venv
	@$(DOJIX) waves $$BLOCK $${SEED:+--seed "$$SEED"}

synth: $(if $(TARGET),venv-dev,venv)
	@$(DOJIX) synth $$BLOCK $${TARGET:+--target "$$TARGET"}

formal: venv-dev
	@$(DOJIX) formal $$BLOCK

coverage mutate sweep: venv
	@$(DOJIX) $@ $$BLOCK $${SEED:+--seed "$$SEED"}

bench: venv-nn
	@$(DOJIX) bench $$NAME

infer: venv-nn
	@$(DOJIX) infer $${TEXT:+"--text=$$TEXT"} $${IMAGE:+"--image=$$IMAGE"} $${TOKENS:+"--tokens=$$TOKENS"} $${MODEL:+-- "$$MODEL"}

docs: venv-dev
	$(BIN)/python docs/build_site.py

tables: venv
	$(BIN)/python -m dojix.tb.figures.pages

lint: venv-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

test: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal

soak: venv-dev
	$(BIN)/pytest -m soak -v

clean: $(if $(wildcard build),venv)
	@test ! -d build || $(BIN)/dojix clean

venv:
	@$(PYTHON) bootstrap.py

venv-nn:
	@$(PYTHON) bootstrap.py nn

venv-dev:
	@$(PYTHON) bootstrap.py dev
