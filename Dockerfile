# docker build --target cuda -t tcdetect:cuda .
# docker build --target cpu -t tcdetect:cpu .
FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/tcdetect/bin:$PATH \
    PIP_NO_CACHE_DIR=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1

FROM base AS install-cpu
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY service service
COPY training training
COPY models models
RUN python -m venv /opt/tcdetect && /opt/tcdetect/bin/pip install .

# CUDA 13 and cuDNN 9 come as the wheels that the pinned onnxruntime-gpu itself asks for, so they match it.
FROM install-cpu AS install-cuda
RUN /opt/tcdetect/bin/pip install ".[cuda]"

FROM base AS runtime
RUN groupadd --gid 10001 tcdetect \
    && useradd --uid 10001 --gid 10001 --no-create-home --home-dir /tmp --shell /usr/sbin/nologin tcdetect \
    && install -d -o 10001 -g 10001 /feeds
USER 10001:10001
WORKDIR /tmp
# This address needs TCDETECT_API_KEY, or TCDETECT_NO_AUTH=true.
ENV TCDETECT_HOST=0.0.0.0 \
    TCDETECT_PORT=8000
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['TCDETECT_PORT'])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["tcdetect"]
CMD ["serve"]

FROM runtime AS cuda
COPY --from=install-cuda /opt/tcdetect /opt/tcdetect
ENV TCDETECT_DEVICE=cuda \
    TCDETECT_EXPECT_GPU=true \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    NVIDIA_REQUIRE_CUDA="cuda>=13.0" \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64

FROM runtime AS cpu
COPY --from=install-cpu /opt/tcdetect /opt/tcdetect
ENV TCDETECT_DEVICE=cpu
