PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: test demo lint setup

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile

demo: $(INSTALLED)
	$(BIN)/lit-qd fit --config gda_qd_point_maze budget.evaluations=2560
	$(BIN)/lit-qd fit --config ddm_ppo_point_walls budget.iterations=600
	@echo "Open the report.html of each run above; its pictures are in plots/ beside it."

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]" --constraint constraints.txt
	touch $@
