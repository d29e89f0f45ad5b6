# An image whose entry point is the RTI, for exported manifests and Lingua Franca's `docker: {rti-image: "tagline"}`.
# Build it with: docker build --tag tagline .
# ./release puts its own files in the place of the first stage.
FROM docker.io/library/rust:1-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --no-track --path . --root /out && cp LICENSE /out && mkdir /out/home

FROM docker.io/library/debian:bookworm-slim
COPY --from=build /out/bin/tagline /usr/local/bin/tagline
COPY --from=build /out/LICENSE /usr/share/doc/tagline/copyright
# `-t` writes rti.lft in the working folder.
COPY --from=build --chown=10001:10001 /out/home /home/rti
WORKDIR /home/rti
USER 10001:10001
EXPOSE 15045
ENTRYPOINT ["tagline"]
