PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

# Without bytecode, each of the many processes that import torch would compile it anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run quick test java-suite acceptance windows lint docs bench soak

# Generate every asset, and replay its golden through the Java API.
run: $(READY)
	$(BIN)/pyjvm-torch assets --out build/assets
	$(BIN)/pyjvm-torch verify build/assets/*.ptl

quick: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile -m "quick and not acceptance"

# Gradle goes first because it generates build/assets, which the Python tests share.
test: $(READY)
	$(MAKE) -j2 lint docs java-suite
	$(BIN)/pytest -n 2 --dist loadfile --durations=30
	$(BIN)/python scripts/environments.py fresh

java-suite: $(READY)
	$(BIN)/python scripts/gradle.py test

acceptance: $(READY)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --group dev --group acceptance
	$(BIN)/pytest -m acceptance -n 2 --dist worksteal --verbose
	for name in unpinned oldest oldest-torch executorch-1.4 executorch-1.5 executorch-1.6; do \
		$(BIN)/python scripts/environments.py $$name || exit; \
	done
	$(MAKE) windows

# Windows' own Python, torch and Java, under Wine. It sets itself up in .wine/.
windows:
	scripts/wine/python -m pytest -m "" tests/platforms tests/test_files.py tests/test_targets.py tests/toolchain/test_logins.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/check_java.py
	git ls-files '*.cpp' '*.h' | xargs $(BIN)/clang-format --dry-run -Werror

# The manual as a site, in build/site. A broken link or anchor fails the build.
docs: $(READY)
	$(BIN)/mkdocs build

bench: $(READY)
	$(BIN)/python -m bench.verdicts
	$(BIN)/python -m bench.commands
	$(BIN)/python -m bench.speed
	$(BIN)/python -m bench.llm
	$(BIN)/python -m bench.int8

soak: $(READY)
	$(BIN)/python -m bench.soak
	$(BIN)/pytest -m fault

$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable . --group dev --group docs
	touch $@
