# One agent on three nodes. Copy .env.example to .env, fill it in, and run:
#
#   docker compose up --build --detach --wait
#
# The API is then at http://127.0.0.1:8642, and the command line on any node:
#
#   docker compose exec node1 talaria gateway status
name: talaria

# The nodes are services of their own so that each keeps its name and its home when it is replaced.
x-node: &node
  build: ../..
  restart: unless-stopped
  env_file: .env
  environment:
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    API_SERVER_KEY: ${API_SERVER_KEY:?set it in .env}
    API_SERVER_HOST: 0.0.0.0
  depends_on:
    database: {condition: service_healthy}
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8642/health/ready"]
    interval: 5s
    timeout: 3s
    start_period: 30s
  # Above agent.restart_drain_timeout in config.yaml.
  stop_grace_period: 90s
  # Docker withholds user namespaces, so Landlock and seccomp alone confine the agent's
  # commands. They need no privilege. See docs/security.md for what that changes.
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  node1:
    <<: *node
    hostname: node1
    volumes: ["home1:/data", "./config.yaml:/data/config.yaml:ro"]
  node2:
    <<: *node
    hostname: node2
    volumes: ["home2:/data", "./config.yaml:/data/config.yaml:ro"]
  node3:
    <<: *node
    hostname: node3
    volumes: ["home3:/data", "./config.yaml:/data/config.yaml:ro"]

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: talaria
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which stays shut while the image sets a new database up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=talaria]
      interval: 2s
      start_period: 60s

  balancer:
    image: traefik:v3
    restart: unless-stopped
    command:
      - --entrypoints.api.address=:8642
      - --providers.file.filename=/etc/balancer.yaml
      - --global.checknewversion=false
    # There is no TLS, so it is for this machine only.
    ports: ["127.0.0.1:8642:8642"]
    volumes: ["./balancer.yaml:/etc/balancer.yaml:ro"]
    user: "65534"
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  database:
  home1:
  home2:
  home3:
