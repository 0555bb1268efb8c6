# From the root of the checkout: docker build --file deploy/Dockerfile --tag mqgate:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /build
COPY Cargo.toml Cargo.lock ./
COPY codecs codecs
COPY src src
RUN cargo build --locked --release

FROM debian:bookworm-slim
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin mqgate \
    && install --directory --owner mqgate --group mqgate --mode 0700 /var/lib/mqgate
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /build/target/release/mqgate /usr/local/bin/
COPY LICENSE /usr/share/doc/mqgate/
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV MQGATE_CONFIG=/etc/mqgate/mqgate.toml MQGATE_DATA_DIR=/var/lib/mqgate
VOLUME /var/lib/mqgate
EXPOSE 1414 9157 61616
ENTRYPOINT ["mqgate"]
CMD ["serve"]
