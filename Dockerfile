ARG BASE=python:3.12-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/evowalk
# The dependencies come first, so that a change in the source does not download them again.
COPY pyproject.toml constraints.txt /source/
RUN python3 -c 'import tomllib; project = tomllib.load(open("/source/pyproject.toml", "rb"))["project"]; \
extras = project["optional-dependencies"]; \
print(*project["dependencies"], *extras["cluster"], *extras["web"], sep="\n")' > /requirements.txt \
 && /opt/evowalk/bin/pip install --no-cache-dir -c /source/constraints.txt -r /requirements.txt
COPY . /source
RUN /opt/evowalk/bin/pip install --no-cache-dir --no-deps /source

FROM ${BASE}
RUN useradd --uid 10001 --user-group --create-home evowalk \
 && install -d -o evowalk -g evowalk -m 700 /data
COPY --from=build /opt/evowalk /opt/evowalk
ENV PATH=/opt/evowalk/bin:$PATH NUMBA_CACHE_DIR=/data/kernels EVOWALK_DATA=/data EVOWALK_HOST=0.0.0.0 \
    EVOWALK_UI_HOST=0.0.0.0
USER 10001:10001
WORKDIR /data
# Kernels are cached by kind of processor, and a new volume starts as a copy of this folder. So a host
# like the builder compiles nothing, and any other compiles once, for its own vector instructions.
RUN python3 -c 'import evowalk; \
evowalk.search(task="walker", algorithm="ga", max_generations=2); \
evowalk.replay(evowalk.search(task="walker", max_generations=2)).measures(); \
evowalk.search(task="oscillator", algorithm="cea", max_generations=2)'
VOLUME /data
EXPOSE 50051 8750
HEALTHCHECK --interval=10s --timeout=10s --start-period=30s CMD ["python3", "-m", "evowalk.server.probe"]
ENTRYPOINT ["evowalk"]
CMD ["serve"]
