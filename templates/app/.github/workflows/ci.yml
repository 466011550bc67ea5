name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: "3.13"
      - run: make db install migrate build check
      - name: The API client is up to date
        run: git diff --exit-code frontend/src/api/schema.d.ts
      - run: make e2e
      - run: docker compose build
