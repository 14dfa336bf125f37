# From the top of the repository: docker build --file deploy/Dockerfile --tag streamclf .

FROM python:3.11.13-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY streamclf streamclf
COPY connectors connectors
# For PyTorch models, which adds several gigabytes: --build-arg ENCODER=sentence-transformers
ARG ENCODER=encoder
RUN python -m venv /opt/streamclf \
    && /opt/streamclf/bin/pip install --no-cache-dir --constraint constraints.txt ".[avro,protobuf,${ENCODER}]"

FROM python:3.11.13-slim-bookworm
RUN groupadd --gid 10001 streamclf \
    && useradd --uid 10001 --gid 10001 --no-create-home streamclf \
    && install --directory --owner 10001 --group 10001 /var/lib/streamclf /var/cache/streamclf
COPY --from=build /opt/streamclf /opt/streamclf

ENV HF_HOME=/var/cache/streamclf/huggingface
ENV NUMBA_CACHE_DIR=/var/cache/streamclf
ENV PATH=/opt/streamclf/bin:$PATH
ENV STREAMCLF_METRICS_HOST=0.0.0.0

USER 10001:10001
WORKDIR /var/lib/streamclf
EXPOSE 9464

# The demo compiles the default model's kernels into the image, for the processor that builds it.
# Another kind of processor compiles its own at first use.
RUN streamclf demo --documents 5000 --rate 0

HEALTHCHECK --interval=15s --timeout=10s --start-period=3m \
    CMD ["python", "-c", "import http.client, os, sys; server = http.client.HTTPConnection('127.0.0.1', int(os.getenv('STREAMCLF_METRICS_PORT', 9464))); server.request('GET', '/healthz'); sys.exit(server.getresponse().status != 200)"]

ENTRYPOINT ["streamclf"]
CMD ["--help"]
