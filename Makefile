PYTHON ?= python3
BIN := .venv/bin
LOCK := requirements-dev.txt
SDK := sdks/typescript
SDK_TOOLS := $(SDK)/node_modules/.package-lock.json

.PHONY: bytecode help demo check test minimums lint servers model sdk lock reference
.NOTPARALLEL:

help:
	@echo "make demo [URL=...]  crawl a small site and search it, with no server"
	@echo "make check           run the linters and the quick tests, with no servers"
	@echo "make test            set everything up, then run the linters and every test"
	@echo "make minimums        run a part of the tests on the lowest versions that setup.cfg allows"
	@echo "make lint            run only the linters"
	@echo "make servers         get the programs that the tests start"
	@echo "make model           get the embedding model that the tests run"
	@echo "make sdk             get what builds the TypeScript client"
	@echo "make lock            pin the development environment again"
	@echo "make reference       write the generated docs, contract and types again"

# The URL goes through the environment, so that neither make nor the shell reads its signs.
unexport URL
demo: export DEMO_URL := $(value URL)
demo: .demo/venv/.installed
	@.demo/venv/bin/python examples/demo.py $${DEMO_URL:+"$$DEMO_URL"}

check: lint bytecode
	$(BIN)/pytest -n 2 -m quick

test: servers model sdk lint bytecode
	$(BIN)/pytest -n 4 --dist worksteal

minimums: servers model
	bash scripts/check-minimums.sh -n 2 --dist loadfile

lint: .venv/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Where PYTHONDONTWRITEBYTECODE is set, each process that a test starts would compile it all again.
bytecode: .venv/.installed
	@$(BIN)/python -m compileall -q scrapix_scrapy tests/support

reference: .venv/.installed $(SDK_TOOLS)
	$(BIN)/python scripts/generate_reference.py
	$(BIN)/python -m scrapix_scrapy.api.app > contracts/openapi.json
	cd $(SDK) && npm run --silent generate

servers:
	@bash scripts/get-servers.sh

# Into the Hugging Face cache, from which the tests read it offline.
model: .venv/.installed
	@HF_HUB_DISABLE_TELEMETRY=1 $(BIN)/python scripts/get_model.py || \
		echo "The tests that need the model will be skipped, or with CI=true will fail." >&2

sdk:
	@$(MAKE) --silent $(SDK_TOOLS) || \
		echo "The TypeScript client's tests will be skipped, or with CI=true will fail." >&2

$(SDK_TOOLS): $(SDK)/package-lock.json
	cd $(SDK) && npm ci --loglevel=error

# Keeps the pins that still fit. `make lock UPGRADE=1` moves them all on.
lock: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet setup.cfg requirements-dev.in --all-extras --universal \
		--python-version 3.11 --no-annotate --custom-compile-command "make lock" \
		$(if $(UPGRADE),--upgrade) --output-file $(LOCK)

.venv/.installed: setup.cfg $(LOCK)
	@bash scripts/make-venv.sh "$(PYTHON)" .venv
	$(BIN)/python -m pip install --quiet --requirement $(LOCK) --editable ".[all]"
	@touch $@

.demo/venv/.installed: setup.cfg
	@bash scripts/make-venv.sh "$(PYTHON)" .demo/venv
	.demo/venv/bin/python -m pip install --quiet --constraint $(LOCK) --editable .
	@touch $@

$(BIN)/uv:
	@bash scripts/make-venv.sh "$(PYTHON)" .venv
	$(BIN)/python -m pip install --quiet uv
