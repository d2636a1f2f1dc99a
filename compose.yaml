# One server:                docker compose up --build
# With studies run on Dask:  docker compose --profile cluster up --build
# The token for clients:     docker compose exec server cat /data/token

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
