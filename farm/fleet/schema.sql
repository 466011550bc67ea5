CREATE TABLE farm_fleet (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    format integer NOT NULL
);

CREATE TABLE farm_hosts (
    name text PRIMARY KEY,
    version text NOT NULL,
    slots integer NOT NULL,
    fault text NOT NULL DEFAULT '',
    draining boolean NOT NULL DEFAULT false,
    seen timestamptz -- null once its worker has stopped
);

CREATE TABLE farm_runs (
    id text PRIMARY KEY CHECK (id ~ '^[0-9a-f]{12}$'),
    name text UNIQUE,
    budget double precision NOT NULL,
    pieces integer NOT NULL DEFAULT 0, -- those with a higher number belong to a write that has not finished
    marks integer NOT NULL DEFAULT 0,
    job bigint UNIQUE, -- the lease: only this job may write. Null when the run has ended
    host text, -- null until a worker has the job
    seen timestamptz,
    takeovers integer NOT NULL DEFAULT 0
);

-- A run's folder, as the writes that make it.
CREATE TABLE farm_pieces (
    run text REFERENCES farm_runs ON DELETE CASCADE,
    number integer,
    path text NOT NULL,
    start bigint NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (run, number)
);

CREATE TABLE farm_inbox (
    run text REFERENCES farm_runs ON DELETE CASCADE,
    name text,
    content bytea NOT NULL,
    PRIMARY KEY (run, name)
);

CREATE TABLE farm_marks (
    run text REFERENCES farm_runs ON DELETE CASCADE,
    number integer,
    line bytea NOT NULL,
    PRIMARY KEY (run, number)
);
