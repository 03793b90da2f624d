# Two replicas on one PostgreSQL; docs/team.md has the steps. Not yet run under a container engine.
x-gateway: &gateway
  build: ..
  command: [serve, --host, 0.0.0.0, --config, /config/team.toml, --policy, /config/sessions.json]
  environment:
    MEMORY_GATEWAY_DATABASE_URL: postgresql://gateway:${POSTGRES_PASSWORD}@database/gateway
    MEMORY_GATEWAY_ADMIN_TOKEN: ${MEMORY_GATEWAY_ADMIN_TOKEN:?set a token of at least 32 characters}
    OPENAI_API_KEY: ${OPENAI_API_KEY:-}
  restart: unless-stopped
  stop_grace_period: 10m
  depends_on:
    database:
      condition: service_healthy

services:
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: gateway
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set a password of letters and digits}
    volumes:
      - database:/var/lib/postgresql/data
    restart: unless-stopped
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "gateway"]
      interval: 2s
      retries: 30

  # Each home is a named volume, so that what a restore replaced outlives `run --rm`.
  # The settings come as a folder, since a file that is mounted alone cannot be replaced.
  gateway:
    <<: *gateway
    ports: ["127.0.0.1:8765:8765"]
    volumes: ["home:/data", "../config:/config"]

  replica:
    <<: *gateway
    ports: ["127.0.0.1:8766:8765"]
    volumes: ["replica-home:/data", "../config:/config"]

volumes:
  database:
  home:
  replica-home:
