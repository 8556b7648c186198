# The agent and the library. From the repository's root:
#   docker build -f deploy/Dockerfile -t profcast .
# Both stages need the same Debian release, since the package depends on its libraries.
FROM gcc:16-trixie AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-pip \
    && pip install --break-system-packages --only-binary :all: 'cmake==4.4.*'
WORKDIR /source
COPY scripts scripts
RUN scripts/install-packages build
COPY . .
RUN cmake -B /build -G Ninja -DCMAKE_INSTALL_PREFIX=/usr \
    && cmake --build /build \
    && cpack --config /build/CPackConfig.cmake -G DEB -B /package

FROM debian:trixie-slim
RUN --mount=from=build,source=/package,target=/package \
    apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates /package/*.deb \
    && rm -rf /var/lib/apt/lists/*
# A new named volume takes the owner of the folder that it is mounted on.
RUN install -d -o 65532 -g 65532 /opt/profcast /run/profcast /var/lib/profcast
USER 65532:65532
WORKDIR /var/lib/profcast
ENV PROFCAST_AGENT_SOCKET=/run/profcast/agent.sock \
    PROFCAST_AGENT_ACCESS=all \
    PROFCAST_SPOOL_DIR=/var/lib/profcast/spool \
    PROFCAST_SYMBOLS_SCRATCH_DIR=/var/lib/profcast
ENTRYPOINT ["profcast"]
CMD ["agent"]
