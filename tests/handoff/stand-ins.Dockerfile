# Stand-ins for the public Node, Python and Postgres images, made of the same programs in the sandbox image.
ARG SANDBOX
FROM $SANDBOX AS tools
ARG PIP_INDEX_URL
ARG NPM_CONFIG_REGISTRY
ENV PIP_INDEX_URL=$PIP_INDEX_URL NPM_CONFIG_REGISTRY=$NPM_CONFIG_REGISTRY \
    PIP_CERT=/opt/farm/build-ca.pem NODE_EXTRA_CA_CERTS=/opt/farm/build-ca.pem \
    npm_config_cache=/home/agent/.npm npm_config_prefer_offline=true
RUN rm -rf /app

FROM $SANDBOX AS postgres
ENV PATH=/usr/lib/postgresql/17/bin:$PATH PGDATA=/var/lib/postgresql/data
RUN install -d -o postgres -m 700 $PGDATA
USER postgres
CMD echo "$POSTGRES_PASSWORD" > /tmp/password \
 && initdb --no-sync --username="$POSTGRES_USER" --pwfile=/tmp/password --auth=scram-sha-256 --encoding=UTF8 \
 && echo 'host all all all scram-sha-256' >> $PGDATA/pg_hba.conf \
 && echo "create database $POSTGRES_DB" | postgres --single postgres \
 && exec postgres -h '*' -k /tmp
