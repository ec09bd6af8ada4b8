# The two images share a Debian release, so the binary finds the glibc that it was linked with.
FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package bursar \
    && install -D target/release/bursar /out/usr/local/bin/bursar \
    && mkdir /data

# glibc and CA certificates; no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /out/ /
COPY --from=build --chown=65532:65532 /data /var/lib/bursar
USER 65532:65532
WORKDIR /var/lib/bursar
EXPOSE 8080 8082 8443
ENTRYPOINT ["bursar"]
CMD ["run"]
