# Traefik's routes. Any node serves any request, so nothing is sticky.
http:
  routers:
    api:
      rule: PathPrefix(`/`)
      service: nodes
  services:
    nodes:
      loadBalancer:
        healthCheck: {path: /health/ready, hostname: localhost, interval: 1s, timeout: 900ms}
        servers:
          - url: http://node1:8642
          - url: http://node2:8642
          - url: http://node3:8642
