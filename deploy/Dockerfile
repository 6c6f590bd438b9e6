# One image for the services, the console and the command. From the repository's root:
#   docker build --file deploy/Dockerfile --tag repasse:0.2.0 .
ARG PYTHON_IMAGE=python:3.11-slim

FROM ${PYTHON_IMAGE} AS build
COPY . /source
RUN python -m venv /opt/repasse \
    && /opt/repasse/bin/pip install --no-cache-dir --constraint /source/requirements-dev.txt '/source[tracing]'

FROM ${PYTHON_IMAGE}
RUN useradd --uid 10001 --user-group --home-dir /tmp repasse && install -d -o repasse -g repasse /data
COPY --from=build /opt/repasse /opt/repasse
ENV PATH=/opt/repasse/bin:$PATH REPASSE_DATA_DIR=/data REPASSE_LOG_FORMAT=json
# A number, so that Kubernetes can see that it is not root.
USER 10001:10001
EXPOSE 50051
ENTRYPOINT ["repasse"]
CMD ["serve", "--host", "0.0.0.0"]
