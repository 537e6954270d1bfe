# From the top of the tree: docker build -f deploy/Dockerfile -t wallprof .
FROM debian:12-slim AS build
WORKDIR /src
COPY packages packages
RUN apt-get update \
    && sed 's/#.*//' packages/build.txt | xargs apt-get install -y --no-install-recommends
COPY . .
RUN make -j"$(nproc)" BUILD=/build && strip /build/wallprof

FROM debian:12-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libcurl4 \
        libbpf1 libcapstone4 libdw1 libelf1 libevent-core-2.1-7 libevent-extra-2.1-7 \
        libjansson4 libncursesw6 libprotobuf-c1 libsqlite3-0 libtinfo6 libzstd1 libunistring2 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /build/wallprof /usr/local/bin/wallprof
# The captures, and the token that clients need.
VOLUME /var/lib/wallprof
EXPOSE 9747
ENTRYPOINT ["wallprof"]
CMD ["agent"]
