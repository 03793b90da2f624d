# Two replicas on one PostgreSQL; docs/team.md has the steps. Not yet run under a container engine.
services:
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: gateway
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set a password of letters and digits}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "gateway"]
      interval: 2s
      retries: 30

  gateway:
    build: ..
    environment:
      MEMORY_GATEWAY_DATABASE_URL: postgresql://gateway:${POSTGRES_PASSWORD}@database/gateway
      MEMORY_GATEWAY_ADMIN_TOKEN: ${MEMORY_GATEWAY_ADMIN_TOKEN:?set a token of at least 32 characters}
      OPENAI_API_KEY: ${OPENAI_API_KEY:-}
    configs:
      - source: settings
        target: /data/config.toml
      - source: policy
        target: /data/sessions.json
    ports:
      - "127.0.0.1:8765-8766:8765"
    deploy:
      replicas: 2
    stop_grace_period: 10m
    depends_on:
      database:
        condition: service_healthy

configs:
  settings:
    file: ../config/team.toml
  policy:
    file: ../config/sessions.json

volumes:
  database:
