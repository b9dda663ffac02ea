PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint deep model

demo: $(VENV)/.select
	$(BIN)/edge-ids demo

test: $(VENV)/.dev
	$(BIN)/pytest

# mypy reads PyTorch's types, so this needs the deep extra too.
lint: $(VENV)/.dev $(VENV)/.deep
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

deep: $(VENV)/.deep

# Rebuilds the built-in model from the scenarios and the train split.
model: $(VENV)/.select
	$(BIN)/edge-ids select --captures $(or $(EDGE_IDS_TEST_DATA),$(error set EDGE_IDS_TEST_DATA))/captures/manifest.csv \
		--leave-out c2 --leave-out exfiltration --out edge_ids/model/built_in.onnx

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
