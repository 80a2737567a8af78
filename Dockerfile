# First run `npm run image:prepare`. Nothing runs during the build, so any machine builds for amd64 and for arm64.
ARG NODE_IMAGE=node:24-bookworm-slim
FROM ${NODE_IMAGE}

LABEL org.opencontainers.image.title="rotawatch" \
      org.opencontainers.image.description="Proves that every certificate in a Kubernetes or OpenShift cluster is rotated on every replica: ingress, webhooks, workloads, meshes, nodes and the control plane" \
      org.opencontainers.image.version="0.3.0"

# Any user can read the files, whatever the umask was where they were built.
ARG TARGETARCH
COPY --chmod=755 dist/image/${TARGETARCH}/node_modules /opt/rotawatch/node_modules
COPY --chmod=755 package.json /opt/rotawatch/
COPY --chmod=755 docs/runbook.md /opt/rotawatch/docs/
COPY --chmod=755 dist/cli.js /opt/rotawatch/dist/
COPY --chmod=755 dist/chunks /opt/rotawatch/dist/chunks
COPY --chmod=755 dist/image/rotawatch /usr/local/bin/

# The user has no entry in /etc/passwd, and so no home of its own.
ENV HOME=/tmp
USER 65532:65532
ENTRYPOINT ["rotawatch"]
CMD ["--help"]
