# Two images, `evaluator` and `sandbox`, over shared layers. Only what the classic builder supports.
ARG BASE
FROM $BASE AS common
ARG DEBIAN_FRONTEND=noninteractive
ARG APT_SOURCES
ARG PIP_INDEX_URL
ARG SSL_CERT_FILE=/opt/farm/build-ca.pem
ARG PIP_CERT=/opt/farm/build-ca.pem
COPY ca.pem /opt/farm/build-ca.pem

# Mesa's LLVM drivers are removed because Chromium brings its own software renderer.
RUN printf '%s\n' 'force-unsafe-io' 'path-exclude=/usr/share/doc/*' 'path-exclude=/usr/share/man/*' \
        'path-exclude=/usr/share/locale/*' > /etc/dpkg/dpkg.cfg.d/farm \
 && printf '%s\n' 'APT::Install-Recommends "false";' "Acquire::https::CaInfo \"$SSL_CERT_FILE\";" \
        > /etc/apt/apt.conf.d/farm \
 && if [ -n "$APT_SOURCES" ]; then rm -f /etc/apt/sources.list.d/*; echo "$APT_SOURCES" > /etc/apt/sources.list; fi \
 && apt-get update -qq \
 && apt-get install -y -qq chromium-headless-shell curl fonts-liberation fonts-noto-color-emoji git jq make \
        nodejs openssh-server postgresql-client-17 procps python3-venv \
 && rm -rf /usr/lib/*/libLLVM* /usr/lib/*/libgallium* /usr/lib/*/libz3* /usr/lib/chromium/libVkLayer* \
        /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb

# Playwright's driver only passes messages on, so optimizing its code costs more CPU than it saves.
# The farm's programs mostly import, which frequent garbage collection slows by a tenth.
COPY images/requirements.txt /opt/farm/
RUN python3 -m venv /opt/farm/venv \
 && /opt/farm/venv/bin/pip install -q --no-cache-dir --require-hashes -r /opt/farm/requirements.txt \
 && site=$(echo /opt/farm/venv/lib/python3*/site-packages) \
 && printf '%s\n' '#!/bin/sh' 'exec /usr/bin/node --no-opt "$@"' > "$site/playwright/driver/node" \
 && printf '%s\n' /opt/farm/code 'import gc; gc.set_threshold(50_000)' > "$site/farm.pth" \
 && ln -s /opt/farm/venv/bin/uv /usr/local/bin/uv

# `agent` runs everything untrusted. `keeper` owns the main process and the gateway's link, out of the agent's reach.
# Their shell is sh because bash would run the agent's ~/.bashrc before each of the farm's commands.
RUN echo 'agent::1000:1000::/home/agent:/bin/sh' >> /etc/passwd && echo 'agent:x:1000:' >> /etc/group \
 && echo 'keeper::1001:1001::/home/keeper:/bin/sh' >> /etc/passwd && echo 'keeper:x:1001:' >> /etc/group \
 && install -d -o agent -g agent /home/agent /app /checks \
 && install -d -o keeper -g keeper /home/keeper \
 && ssh-keygen -q -t ed25519 -N '' -f /opt/farm/link-key && chmod 644 /opt/farm/link-key \
 && git config --system user.name Generator && git config --system user.email generator@farm.invalid \
 && git config --system init.defaultBranch main


FROM common AS sandbox
ARG DEBIAN_FRONTEND=noninteractive
ARG PIP_INDEX_URL
ARG UV_DEFAULT_INDEX
ARG NPM_CONFIG_REGISTRY
ARG SSL_CERT_FILE=/opt/farm/build-ca.pem
ARG PIP_CERT=/opt/farm/build-ca.pem
ARG NODE_EXTRA_CA_CERTS=/opt/farm/build-ca.pem

# Debian's npm is only used to fetch npm 11, which is ten times faster through the package proxy.
# The clients then say which hosts they download from: those are what the proxy admits.
RUN mkdir -p /etc/postgresql-common && echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.conf \
 && apt-get update -qq && apt-get install -y -qq -o Dpkg::Options::=--force-confold postgresql-17 npm \
 && npm install --global --silent npm@11 \
 && apt-get purge -y -qq --auto-remove npm && hash -r \
 && { npm config get registry && npm view npm@11.0.0 dist.tarball \
      && /opt/farm/venv/bin/pip install -v --dry-run --no-cache-dir --no-deps --ignore-installed -v iniconfig \
         | grep -E '^ *(\* |Found link )http'; } | grep -oE 'https?://[^/ ]+' | sort -u > /opt/farm/registries \
 && rm -rf /root/.npm /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb /usr/lib/postgresql/17/lib/bitcode

USER agent
RUN /usr/lib/postgresql/17/bin/initdb --no-sync --auth=trust --username=app --encoding=UTF8 --locale=C.UTF-8 \
        --wal-segsize=1 /home/agent/postgres > /dev/null \
 && printf '%s\n' 'CREATE DATABASE app' \
        'CREATE ROLE reader LOGIN IN ROLE pg_read_all_data' \
        'ALTER ROLE reader SET default_transaction_read_only = on' \
    | /usr/lib/postgresql/17/bin/postgres --single -D /home/agent/postgres postgres > /dev/null

# The download caches stay, so that the proof's installs from nothing take seconds. So does mypy's, for `app check`.
COPY --chown=agent:agent scaffold /app
COPY --chown=agent:agent sandbox/harness/requirements.txt /tmp/suite/
RUN cd /tmp/suite && uv venv -q && uv pip sync -q --require-hashes requirements.txt && cd /app && rm -rf /tmp/suite \
 && UV_COMPILE_BYTECODE=1 make install && rm -rf ~/.npm/_logs \
 && backend/.venv/bin/python -m mypy --cache-dir ~/.cache/mypy --check-untyped-defs --ignore-missing-imports \
        -c 'import alembic.command, fastapi.staticfiles, psycopg, sqlalchemy.dialects.postgresql, sqlalchemy.orm' \
 && mkdir ~/preinstalled && find . \( -name node_modules -o -name .venv \) -prune -o -type f -print0 \
    | xargs -0 sh -c 'cp --parents "$@" ~/preinstalled && rm "$@"' sh

USER root
# npm 11 inherited Debian's built-in settings, and would warn of them at every call.
RUN rm -f /usr/local/lib/node_modules/npm/npmrc \
 && cd /tmp && tar -xzOf "$(npm pack --silent axe-core@4.14.1)" package/axe.min.js > /opt/farm/axe.min.js \
 && rm -rf /root/.npm /tmp/*.tgz
COPY images/sshd_config /opt/farm/
COPY images/bin/app /usr/local/bin/
COPY sandbox /opt/farm/code/sandbox
RUN chmod 755 /usr/local/bin/app && /opt/farm/venv/bin/python -m compileall -q /opt/farm/code


FROM common AS evaluator
COPY --from=sandbox /opt/farm/axe.min.js /opt/farm/
COPY images/sshd_config /opt/farm/
COPY images/bin/checks /usr/local/bin/
COPY sandbox /opt/farm/code/sandbox
RUN chmod 755 /usr/local/bin/checks && /opt/farm/venv/bin/python -m compileall -q /opt/farm/code
