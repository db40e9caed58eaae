# Every node reads this file, and none can change it. After an edit: docker compose restart node1 node2 node3
database:
  url: postgres://talaria:${POSTGRES_PASSWORD}@database:5432/talaria?sslmode=disable
agent:
  # A turn that takes longer goes on at another node.
  restart_drain_timeout: 60
