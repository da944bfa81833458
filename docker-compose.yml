# Fill in .env, then: docker compose up -d
name: errand

x-service: &service
  restart: unless-stopped
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

services:
  bot:
    <<: *service
    build: .
    init: true
    stop_grace_period: 15s
    env_file:
      - { path: .env, required: false }
    environment:
      REDIS_URL: ${REDIS_URL:-redis://redis:6379/0}
      SEARXNG_URL: ${SEARXNG_URL:-http://searxng:8080}
      ERRAND_HTTP_PORT: "9180" # Where the image's health check looks.
      NO_PROXY: &no-proxy redis,searxng,host.docker.internal,${NO_PROXY:-}
      no_proxy: *no-proxy
    extra_hosts:
      - host.docker.internal:host-gateway
    volumes:
      - ./config:/home/errand/config:ro # For plugins, and the models and MCP files.
    depends_on:
      redis: { condition: service_healthy }
      searxng: { condition: service_started }

  redis:
    <<: *service
    image: redis:8.2.1-alpine
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      start_period: 60s

  searxng:
    <<: *service
    image: searxng/searxng:2026.11.13-8a53a6aa5
    # Nothing outlives a restart that the secret signs, so each start makes a new one.
    entrypoint:
      - sh
      - -c
      - SEARXNG_SECRET=$$(head -c 32 /dev/urandom | base64) exec /usr/local/searxng/entrypoint.sh
    configs:
      - { source: searxng, target: /etc/searxng/settings.yml }

configs:
  searxng:
    content: |
      use_default_settings: true
      server:
        limiter: false
      search:
        formats: [html, json]
      outgoing:
        proxies: ${SEARXNG_PROXY:-null}
      engines:
        - { name: google, disabled: false }
        - { name: bing, disabled: false }
        - { name: baidu, disabled: false }

volumes:
  redis:
