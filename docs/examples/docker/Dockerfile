# One image for workers and for `serve`. From the repository's root:
#   docker build --file docs/examples/docker/Dockerfile --build-arg SETTINGS=cloudops.toml --tag cloudops .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY cloud_ops cloud_ops
COPY orchestrator orchestrator
COPY providers providers
COPY runner runner
RUN python -m venv /opt/cloudops && /opt/cloudops/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/cloudops /opt/cloudops
# The settings hold the policy, so a change to them is a new image, reviewed like any other. Secrets come from the environment.
ARG SETTINGS=cloudops.toml
COPY ${SETTINGS} /etc/cloudops/cloudops.toml
ENV PATH=/opt/cloudops/bin:$PATH CLOUDOPS_CONFIG=/etc/cloudops/cloudops.toml
USER 65534:65534
ENTRYPOINT ["cloudops"]
CMD ["worker", "--health", "127.0.0.1:8080"]
