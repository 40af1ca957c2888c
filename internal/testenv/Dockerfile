# The images that the tests run in. Destructive test commands look for /paddock-test-image first.
ARG DEFAULT

FROM ${DEFAULT} AS debian
RUN apt-get update && apt-get install -y --no-install-recommends busybox-static && touch /paddock-test-image

FROM scratch AS bare
COPY --from=debian /paddock-test-image /

FROM bare AS busybox
COPY --from=debian /bin/busybox /bin/busybox
RUN ["/bin/busybox", "--install", "-s", "/bin"]
VOLUME /data
