MAKEFLAGS += --silent --no-print-directory

# Loads .env. Unlike `include`, this lets the real environment win.
dotenv = $(shell sed -n 's/^$(1)=//p' .env | tail -1 | tr -d '\r' | sed -E "s/^[\"'](.*)[\"']$$/\1/")
$(foreach key,$(shell sed -nE 's/^([A-Za-z0-9_]+)=.*/\1/p' .env 2>/dev/null),\
  $(if $(filter undefined,$(origin $(key))),$(eval export $(key) := $$(call dotenv,$(key)))))

OWN_DB := $(DATABASE_URL)
HOST ?= 127.0.0.1
PORT ?= 8000
POSTGRES_PORT ?= 5432
POSTGRES_PASSWORD ?= app
export DATABASE_URL ?= postgresql://app:$(POSTGRES_PASSWORD)@127.0.0.1:$(POSTGRES_PORT)/app

PY := cd backend && exec .venv/bin/python -m
JS := cd frontend && exec node_modules/.bin/
COMPILE := uv pip compile -q --universal --generate-hashes --no-header --python-version 3.11
CHECKS := check-pytest check-tsc check-mypy check-vitest check-ruff check-oxlint
# Shows a command's output only if it fails.
quiet = out=$$( ($(1)) 2>&1) && echo "$(@:check-%=%): ok" || { printf '%s\n' "$$out"; exit 1; }

.PHONY: install sync lock build migrate migration client start dev dev-backend dev-frontend check $(CHECKS) db up
.PHONY: e2e test

install: sync
	$(call quiet,cd frontend && npm ci --include=dev)

sync:
	cd backend && { test -d .venv || uv venv -q; }
	cd backend && uv pip sync -q --python .venv --require-hashes requirements.txt requirements-dev.txt

lock:
	cd backend && for f in requirements requirements-dev; do $(COMPILE) $$f.in -o $$f.txt || exit; done
	$(MAKE) sync

build:
	$(JS)vite build --logLevel warn

migrate:
	$(PY) app.migrate

migration:
	$(if $(m),,$(error Usage: make migration m="what changed"))
	$(PY) alembic revision --autogenerate -m "$$m"
	$(MAKE) migrate

client:
	schema=$$(cd backend && .venv/bin/python -c 'import json, app.main; print(json.dumps(app.main.app.openapi()))') && \
	$(call quiet,printf %s "$$schema" | ($(JS)openapi-typescript --default-non-nullable=false -o src/api/schema.d.ts))

start:
	$(PY) uvicorn app.main:app --host $(HOST) --port $(PORT)

dev:
	$(MAKE) -j2 dev-backend dev-frontend

dev-backend:
	$(PY) uvicorn app.main:app --port 8000 --reload --reload-dir app --timeout-graceful-shutdown 1

dev-frontend:
	$(JS)vite

check:
	$(MAKE) client; status=$$?; $(MAKE) -k -j3 $(CHECKS) && exit $$status

check-pytest:
	$(call quiet,$(PY) pytest)
check-mypy:
	$(call quiet,$(PY) mypy)
check-ruff:
	$(call quiet,$(PY) ruff check)
# With the native compiler, which is several times faster. openapi-typescript needs the older one.
check-tsc:
	$(call quiet,cd frontend && npm run --silent typecheck)
check-oxlint:
	$(call quiet,$(JS)oxlint src)
check-vitest:
	$(call quiet,$(JS)vitest run --passWithNoTests)

e2e:
	$(or $(firstword $(wildcard e2e*/run)),echo There is no end-to-end suite yet.)

test:
	$(MAKE) $(if $(OWN_DB),,db) install check e2e

db:
	docker compose up --detach --wait db

up:
	docker compose up --build
