# Not yet built: no container engine was at hand. The same install is tested in a virtual environment.
FROM python:3.12-slim

COPY pyproject.toml README.md LICENSE /src/
COPY gateway /src/gateway
RUN pip install --no-cache-dir "/src[postgres]" \
    && rm -r /src \
    && useradd --system --home-dir /data gateway \
    && install --directory --owner gateway --mode 0700 /data

USER gateway
ENV MEMORY_GATEWAY_HOME=/data
VOLUME /data
EXPOSE 8765

# It listens beyond loopback, so it needs a client key first: run this image with `key create`.
ENTRYPOINT ["memory-gateway"]
CMD ["serve", "--host", "0.0.0.0"]
