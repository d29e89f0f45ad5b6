# An image whose entry point is the RTI, for Lingua Franca's `docker: {rti-image: "tagline"}`.
# Build it with: docker build --tag tagline .
FROM rust:1-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package tagline-rti

FROM debian:bookworm-slim
COPY --from=build /source/target/release/tagline /usr/local/bin/tagline
RUN useradd --create-home --uid 10001 rti
USER 10001
# `-t` writes rti.lft here.
WORKDIR /home/rti
EXPOSE 15045
ENTRYPOINT ["tagline"]
