# The template of every torch method's image: its requirements, its code, and the parts of sr360 that it runs.
ARG BASE_IMAGE

FROM ${BASE_IMAGE} AS build
ARG PIP_FLAGS
COPY wheelhouse /wheelhouse
COPY requirements.txt /
RUN test ! -s /requirements.txt || python3 -m pip install --no-cache-dir ${PIP_FLAGS} -r /requirements.txt

FROM ${BASE_IMAGE}
COPY --from=build /opt/method /opt/method
COPY app /app
ENV PYTHONPATH=/app
