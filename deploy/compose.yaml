# Single-host deployment behind nginx. Put chain.pem and key.pem in ./tls, then:
#   ENDOEVAL_HOST=challenge.example.org docker compose up -d
services:
  server:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        FLAVOUR: ${FLAVOUR:-cpu}
    # Shares the proxy's network namespace, so the server listens only on loopback.
    network_mode: service:proxy
    command:
      - serve
      - --public-grpc=${ENDOEVAL_HOST:?set it to the public hostname}:443
      - --public-url=https://${ENDOEVAL_HOST}
    volumes:
      - data:/data
    tmpfs:
      - /tmp
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 45s
    restart: unless-stopped
    healthcheck:
      test: [CMD, endoeval, benchmarks]
      interval: 30s
    # With FLAVOUR=cuda, add:
    # gpus: all

  proxy:
    image: nginx:1.26
    ports:
      - "443:443"
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/etc/endoeval/tls:ro
    restart: unless-stopped

volumes:
  data:
