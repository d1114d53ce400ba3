# One image for the daemon and for workers. From the repository's top:
#   docker build -f deploy/Dockerfile -t anteroom .

FROM node:26-bookworm-slim AS node

FROM rust:1.100-bookworm AS build
# `cargo build` builds the web app too.
COPY --from=node /usr/local /opt/node
ENV PATH=/opt/node/bin:$PATH
WORKDIR /source
COPY . .
RUN cargo install --locked --path daemon --root /installed

# Workers build with the image's toolchains: Node and Python. Add others in an image of your own.
FROM node
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git openssh-client python3 python3-pip tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home anteroom \
    && install -d -o anteroom -g anteroom -m 700 /data
COPY --from=build /installed/bin/anteroom /usr/local/bin/anteroom
USER 10001:10001
WORKDIR /home/anteroom
ENV ANTEROOM_DATA=/data ANTEROOM_LOG_FORMAT=json
VOLUME /data
EXPOSE 7420 7421
# tini reaps the helpers that git leaves behind.
ENTRYPOINT ["tini", "--", "anteroom"]
CMD ["up", "--no-link", "--listen", "0.0.0.0:7420", "--preview-listen", "0.0.0.0:7421"]
