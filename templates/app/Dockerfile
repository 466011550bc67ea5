ARG NODE_IMAGE=node:22-slim
ARG PYTHON_IMAGE=python:3.13-slim

FROM ${NODE_IMAGE} AS frontend
WORKDIR /build
# assets/ may hold vendored packages. The pattern, with a file that is always there, lets it be absent.
COPY farm.toml asset[s] /assets/
COPY frontend/package.json frontend/package-lock.json frontend/.npmrc ./
RUN npm ci --include=dev
COPY frontend/ ./
RUN npm run build

FROM ${PYTHON_IMAGE}
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1
WORKDIR /app/backend
COPY farm.toml asset[s] /app/assets/
COPY backend/requirements.txt ./
RUN python3 -m venv /opt/venv \
    && pip install --no-cache-dir --require-hashes -r requirements.txt \
    && useradd --uid 10001 --create-home web
COPY --chown=web:web backend/ ./
COPY --from=frontend --chown=web:web /build/dist /app/frontend/dist
USER web
EXPOSE 8000
CMD ["sh", "-c", "python -m app.migrate && exec uvicorn app.main:app --host 0.0.0.0 --port ${PORT:-8000}"]
