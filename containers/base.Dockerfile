# The CPU and CUDA bases. sr360 supplies cpu.txt or cuda.txt as requirements.txt.
# CUDA's libraries come with torch's wheels, and the NVIDIA runtime adds the driver.
ARG BASE_IMAGE=python:3.11.9-slim-bookworm

FROM ${BASE_IMAGE} AS build
ARG PIP_FLAGS
RUN python3 -m venv /opt/base
COPY wheelhouse /wheelhouse
COPY requirements.txt common.txt /
RUN /opt/base/bin/pip install --no-cache-dir ${PIP_FLAGS} -r /requirements.txt
# A method's packages go into a second environment, which sees the first and takes precedence over it.
RUN python3 -m venv --without-pip /opt/method \
 && echo /opt/base/lib/python3*/site-packages > "$(echo /opt/method/lib/python3*/site-packages)/base.pth"

FROM ${BASE_IMAGE}
COPY --from=build /opt /opt
ENV PATH=/opt/method/bin:${PATH}
