services:
  app:
    build:
      context: .
      args:
        - NODE_IMAGE
        - PYTHON_IMAGE
    environment:
      - DATABASE_URL=postgresql://app:${POSTGRES_PASSWORD:-app}@db:5432/app
      - ANTHROPIC_API_KEY
      - ANTHROPIC_AUTH_TOKEN
      - ANTHROPIC_BASE_URL
      - ANTHROPIC_MODEL
    ports:
      - "127.0.0.1:${PORT:-8000}:8000"
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/api/health')"]
      interval: 5s
      start_period: 30s
    depends_on:
      db:
        condition: service_healthy

  db:
    image: ${POSTGRES_IMAGE:-postgres:17}
    environment:
      POSTGRES_USER: app
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-app}
      POSTGRES_DB: app
    ports:
      - "127.0.0.1:${POSTGRES_PORT:-5432}:5432"
    volumes:
      - db:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that runs during first setup listens only on a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, app]
      interval: 2s
      retries: 30

volumes:
  db:
