# A server and a dashboard:  docker compose up --build
# With studies run on Dask:  docker compose --profile cluster up --build
# The token for clients:     docker compose exec server cat /data/token
# The dashboard's address:   docker compose logs dashboard

x-evowalk: &evowalk
  build: .
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# Dask runs whatever code reaches its ports, so they stay on a network with no way in or out.
x-dask: &dask
  <<: *evowalk
  profiles: [cluster]
  networks: [cluster]
  entrypoint: [dask]
  healthcheck: { disable: true }

services:
  server:
    <<: *evowalk
    environment:
      EVOWALK_CLUSTER:
      # The name exists only while the cluster profile runs, and no outside name server has it.
      EVOWALK_CLUSTER_IF_PRESENT: tcp://scheduler.evowalk.invalid:8786
    ports: ["127.0.0.1:50051:50051"]
    dns_search: .
    networks: [default, cluster]
    volumes: ["data:/data"]

  dashboard:
    <<: *evowalk
    # The server's token crosses only this project's own network.
    command: ui --port 8750 --no-browser --server server:50051 --token-file /data/token --allow-clear-text-token
    # Its home holds the secret that keeps a browser signed in across restarts.
    environment: { HOME: /data }
    depends_on:
      server: { condition: service_healthy }
    healthcheck: { disable: true }
    ports: ["127.0.0.1:8750:8750"]
    volumes: ["data:/data"]

  scheduler:
    <<: *dask
    command: scheduler --host scheduler --port 8786 --no-dashboard
    networks:
      cluster: { aliases: [scheduler.evowalk.invalid] }

  worker:
    <<: *dask
    command: worker tcp://scheduler:8786 --nthreads 1 --no-nanny --no-dashboard
    depends_on: [scheduler]
    deploy: { replicas: "${EVOWALK_WORKERS:-2}" }

networks:
  cluster: { internal: true }

volumes:
  data:
