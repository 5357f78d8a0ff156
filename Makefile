BIN := .venv/bin

.PHONY: setup test test-quick test-gpu lint demo manifests bench-canary bench-detection bench-fleet bench-guard bench-reference

setup:
	@scripts/setup

test:
	@scripts/setup engines
	$(BIN)/pytest -n 2 --dist loadgroup

test-quick: setup
	$(BIN)/pytest -m 'not (cluster or vllm or slow or gpu)'

test-gpu:
	@scripts/test-gpu

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: setup
	$(BIN)/python -m lab.demo $(if $(KEEP),--keep) $(if $(TIMEOUT),--timeout=$(TIMEOUT))

manifests: setup
	$(BIN)/python -m scripts.generate

bench-canary: setup
	$(BIN)/python -m bench.canary

bench-detection: setup
	$(BIN)/python -m bench.detection

bench-fleet: setup
	$(BIN)/python -m bench.fleet --nodes 5000 --presets 20 --json

bench-guard: setup
	$(BIN)/python -m bench.guard

bench-reference: setup
	$(BIN)/python -m bench.reference
