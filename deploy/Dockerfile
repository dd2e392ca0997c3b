# Run in the repository root:
#   docker build -f deploy/Dockerfile -t endoeval .
#   docker build -f deploy/Dockerfile -t endoeval:cuda --build-arg FLAVOUR=cuda .
# The CUDA runtime is linked statically, so only the build needs the toolkit.
ARG FLAVOUR=cpu

FROM debian:12-slim AS cpu

FROM nvidia/cuda:13.0.0-devel-ubuntu22.04 AS toolkit
FROM cpu AS cuda
COPY --from=toolkit /usr/local/cuda-13.0 /usr/local/cuda
ENV PATH=/usr/local/cuda/bin:$PATH

# hadolint ignore=DL3006
FROM ${FLAVOUR} AS build
# Debian 12 has neither GCC 16 nor CMake 4.4.
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
COPY deploy/install-toolchain.sh /
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && /install-toolchain.sh /opt/toolchain
ENV PATH=/opt/toolchain/bin:$PATH
WORKDIR /source
COPY . .
RUN ./run package

FROM debian:12-slim
# hadolint ignore=DL3008
RUN --mount=from=build,source=/source/build,target=/build \
    apt-get update \
    && apt-get install -y --no-install-recommends /build/endoeval_*.deb ffmpeg ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home endoeval \
    && install -d -o endoeval -m 0700 /data
USER 10001
ENV ENDOEVAL_DATA=/data NVIDIA_DRIVER_CAPABILITIES=compute
VOLUME /data
EXPOSE 50051 8080
ENTRYPOINT ["endoeval-server"]
CMD ["--help"]
