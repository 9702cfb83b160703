# A short front for CMake. `make run` and `make test` install what they need; plain `make` only builds.
PREFIX ?= /usr/local
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
JOBS ?= $(shell nproc)
BUILD ?= build
CMAKE_FLAGS ?=
EXAMPLE = $(BUILD)/simulated.json
PARALLEL_TESTS = $$($(PYTHON) -c "import xdist" 2>/dev/null && echo --numprocesses $(JOBS))

.PHONY: all run test golden lint bench fuzz install dist clean

all:
	@cmake -S . -B $(BUILD) -DCMAKE_INSTALL_PREFIX=$(PREFIX) $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD) --parallel $(JOBS) -- -s >/dev/null

run:
	@scripts/setup run
	@$(MAKE) -s all
ifdef TRACE
	@$(BUILD)/gpuwhy "$(TRACE)"
else
	@$(PYTHON) -m generator $(EXAMPLE) --fault data-loader --fault sync
	@echo "This trace is simulated. For one of yours: make run TRACE=path"; echo
	@$(BUILD)/gpuwhy $(EXAMPLE)
endif

test:
	@scripts/setup test
	@$(MAKE) -s all CMAKE_FLAGS="$(CMAKE_FLAGS) -DGW_TESTS=ON"
	@for test in $(BUILD)/tests/test_*; do $$test || exit 1; done
	@GPUWHY_BUILD=$(BUILD) $(PYTHON) -m pytest -q $(PARALLEL_TESTS) $(PYTEST_FLAGS)

golden:
	RENEW_GOLDEN=1 $(MAKE) test PYTEST_FLAGS="tests/test_golden.py tests/test_docs.py"

lint:
	@scripts/setup lint
	scripts/lint

bench:
	@scripts/setup bench
	@$(MAKE) -s all
	$(PYTHON) -m bench $(BENCH_FLAGS)

fuzz:
	@scripts/setup lint
	scripts/fuzz

install: all
	cmake --install $(BUILD)

dist:
	@scripts/setup dist
	packaging/dist

clean:
	rm -rf build build-* dist
