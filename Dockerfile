# `docker build -t mkhub:0.1.0 .` compiles mkhub. image/build.sh wraps a binary that you have already.

FROM scratch AS base
LABEL org.opencontainers.image.title=mkhub org.opencontainers.image.licenses=Apache-2.0
ENV PATH=/usr/local/bin SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
USER 65532:65532
EXPOSE 8081 9443
ENTRYPOINT ["mkhub"]
CMD ["run"]

# Ahead of the stages that pull, since Docker's older builder runs every stage up to its target.
FROM base AS prebuilt
COPY rootfs/ /

FROM rust:1.95.0-bookworm AS compiled
WORKDIR /source
COPY . .
RUN cargo build --release --locked --no-default-features && image/rootfs.sh target/release/mkhub /rootfs

FROM base
COPY --from=compiled /rootfs/ /
