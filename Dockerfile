FROM golang:1.26-trixie AS build
WORKDIR /src
ENV CGO_ENABLED=0 GOTOOLCHAIN=auto
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -tags goolm -trimpath -ldflags='-s -w' -o /talaria ./cmd/talaria

FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends bash ca-certificates curl git python3 tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --user-group --uid 10000 --shell /bin/bash talaria \
    && install -d -o talaria -g talaria -m 700 /data \
    && install -d -o talaria -g talaria /work
COPY --from=build /talaria /usr/local/bin/talaria
USER 10000
ENV TALARIA_HOME=/data LANG=C.UTF-8
VOLUME /data
WORKDIR /work
EXPOSE 8642
# tini reaps what the agent's commands leave behind.
ENTRYPOINT ["tini", "--", "talaria"]
CMD ["gateway", "run"]
