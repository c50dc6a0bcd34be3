# The sample jobs' image: it runs until an exit code is written to /exit.
# Its shell comes from the node image, so there is nothing else to pull or pin.
ARG NODE_IMAGE
FROM ${NODE_IMAGE} AS node
RUN for file in /bin/sh /usr/bin/mkfifo $(ldd /bin/sh /usr/bin/mkfifo | grep -o '/[^ ]* ' | sort -u); do \
      install -D "$file" "/job$file"; \
    done

FROM scratch
COPY --from=node /job/ /
CMD ["/bin/sh", "-c", "trap 'exit 143' TERM; /usr/bin/mkfifo /exit; read -r code </exit; exit $code"]
