ARG BUILDER=golang:1.26
FROM --platform=$BUILDPLATFORM $BUILDER AS build
WORKDIR /src
ENV CGO_ENABLED=0 GOFLAGS="-trimpath -buildvcs=false"
COPY . .
ARG TARGETARCH
RUN GOARCH=$TARGETARCH build/compile.sh /out/taintd && \
    go run ./build/setcap /out/taintd && \
    go run ./build/roots /out/ca-certificates.crt

FROM scratch
LABEL org.opencontainers.image.version=0.4.0
COPY --from=build /out/taintd /taintd
COPY --from=build /out/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
USER 65534:65534
EXPOSE 9850
ENTRYPOINT ["/taintd"]
CMD ["run"]
