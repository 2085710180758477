# Every target sets up what it needs in .venv.
SHELL := bash
PYTHON ?= python3
TORCH := torch==2.13.0+cpu
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal
CONFORMANCE := cd test && ../$(BIN)/python -m conformance
DIFFERENTIAL := cd test && ../$(BIN)/python -m differential
STACKS := $(patsubst test/frameworks/stacks/%.txt,.venv/stacks/%/.installed,$(wildcard test/frameworks/stacks/*.txt))
CXX_FILES = $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.h')

.PHONY: build demo conformance differential test test-all sanitize bench instructions wheel docs lint format clean

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.build-tools: | $(BIN)/python
	$(BIN)/pip install --quiet '$(TORCH)' || $(BIN)/pip install --quiet '$(TORCH)' --index-url https://download.pytorch.org/whl/cpu
	$(BIN)/pip install --quiet 'setuptools>=77' 'cmake>=3.24' ninja pyyaml numpy
	touch $@

.venv/.dev-tools: requirements-dev.txt .venv/.build-tools
	$(BIN)/pip install --quiet '$(TORCH)' -r $<
	touch $@

.venv/.installed: pyproject.toml setup.py .venv/.build-tools | build
	$(BIN)/pip install --quiet --no-build-isolation --no-deps --editable .
	touch $@

build: .venv/.build-tools
	$(BIN)/python setup.py --quiet build_ext --inplace

demo: .venv/.installed
	$(BIN)/python examples/demo.py

# torch_npu refuses some builds of torch. With one that the user has chosen, its tests are then skipped.
.venv/.client: npu_tools/_clients/wheel_install.py | .venv/.installed
	$(BIN)/npu-backend install-client || [ '$(origin TORCH)' = 'command line' ]
	touch $@

.venv/.frameworks: test/frameworks/requirements.txt .venv/.dev-tools | .venv/.client
	rm -rf .venv/frameworks
	DS_ACCELERATOR=cpu $(BIN)/pip install --quiet --no-deps --no-build-isolation --target .venv/frameworks -r $<
	$(BIN)/npu-backend install-client vllm-ascend
	touch $@

.venv/stacks/%/.installed: test/frameworks/stacks/%.txt | .venv/.dev-tools
	rm -rf $(@D)
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --target $(@D) -r $<
	touch $@

conformance: .venv/.installed .venv/.dev-tools .venv/.client
	$(CONFORMANCE) $(ARGS)

differential: .venv/.installed .venv/.dev-tools .venv/.client
	$(DIFFERENTIAL) $(ARGS)

test: .venv/.installed .venv/.dev-tools .venv/.client
	$(PYTEST) -m 'not slow' $(ARGS)

test-all: .venv/.installed .venv/.dev-tools .venv/.client .venv/.frameworks $(STACKS)
	$(PYTEST)
	$(CONFORMANCE)
	[ "$$NPU_BACKEND_RUNTIME" = cann ] || { $(CONFORMANCE) --chip 910B; }
	[ "$$NPU_BACKEND_RUNTIME" = cann ] || { $(DIFFERENTIAL); }
	$(BIN)/python -m benchmarks.instructions

sanitize: .venv/.installed .venv/.dev-tools
	$(BIN)/python tools/sanitize.py address,undefined
	$(BIN)/python tools/sanitize.py thread

bench: .venv/.installed .venv/.dev-tools .venv/.client
	$(BIN)/python -m benchmarks $(ARGS)

instructions: .venv/.installed
	$(BIN)/python -m benchmarks.instructions $(ARGS)

# torch's libraries stay out of it: the package loads those of the torch that is installed.
wheel: .venv/.build-tools
	$(BIN)/pip install --quiet auditwheel patchelf
	rm -rf build/wheel
	$(BIN)/pip wheel --quiet --no-build-isolation --no-deps --wheel-dir build/wheel .
	PATH="$(abspath $(BIN)):$$PATH" auditwheel repair --exclude 'libtorch*' --exclude 'libc10*' --wheel-dir dist build/wheel/*.whl

docs: .venv/.installed
	cd tools && ../$(BIN)/python -m opgen.listing ../csrc/ops ../docs/operators.md
	$(BIN)/python tools/clients_page.py docs/torch-npu-operators.md
	$(BIN)/python tools/hooks_page.py docs/architecture.md

lint: .venv/.dev-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

format: .venv/.dev-tools
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .
	$(BIN)/clang-format -i $(CXX_FILES)

clean:
	rm -rf build dist *.egg-info npu_backend/{_sim,include,lib,_build.json} npu_backend/*.so
