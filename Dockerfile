FROM python:3.13-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends liburing-dev
RUN python -m venv /opt/iolab
COPY requirements/run.txt /source/requirements/run.txt
RUN /opt/iolab/bin/pip install --require-hashes --requirement /source/requirements/run.txt
COPY . /source
RUN /opt/iolab/bin/pip install --no-deps --no-build-isolation /source

FROM python:3.13-slim-bookworm
RUN useradd --uid 10001 --create-home iolab \
    && mkdir /etc/iolab \
    && install --directory --owner iolab --mode 0700 /var/lib/iolab /var/lib/iolab-agent /etc/iolab/tls
COPY --from=build /opt/iolab /opt/iolab
ENV PATH=/opt/iolab/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
EXPOSE 8000
CMD ["iolab", "serve", "--listen", "0.0.0.0", "--port", "8000"]
