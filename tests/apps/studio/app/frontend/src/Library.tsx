import { keepPreviousData, useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { $api } from "./api/client";
import { Board } from "./Board";
import { type Level, plural, Problem, refresh, upload } from "./shared";

export function Library() {
  const navigate = useNavigate();
  const [name, setName] = useState("");
  const [search, setSearch] = useState("");
  const q = search.trim();
  const all = $api.useQuery("get", "/api/levels");
  const found = $api.useQuery(
    "get",
    "/api/levels/search",
    { params: { query: { q } } },
    { enabled: q !== "", placeholderData: keepPreviousData },
  );
  const levels = q ? found : all;
  const create = $api.useMutation("post", "/api/levels", { onSuccess: (level) => navigate(`/levels/${level.id}`) });
  const importing = useMutation({
    mutationFn: (file: File) => upload<Level>("/api/levels/import", { file }),
    onSuccess: refresh,
  });

  return (
    <>
      <h1>Your levels</h1>
      <div className="bar">
        <form
          onSubmit={(event) => {
            event.preventDefault();
            create.mutate({ body: { name } });
          }}
        >
          <input aria-label="New level name" placeholder="Name a new level" value={name} onChange={(e) => setName(e.target.value)} />
          <button className="primary" disabled={create.isPending}>Create level</button>
        </form>
        <input type="search" aria-label="Search levels" placeholder="Search" value={search} onChange={(e) => setSearch(e.target.value)} />
        <label className="button">
          Import level
          <input
            type="file"
            accept=".json"
            onChange={({ target }) => {
              if (target.files?.[0]) importing.mutate(target.files[0]);
              target.value = "";
            }}
          />
        </label>
      </div>
      <Problem error={create.error} />
      <Problem error={importing.error ?? levels.error} />
      {importing.data && <p role="status">Imported “{importing.data.name}”.</p>}
      {levels.data?.length === 0 && <p className="hint">{q ? `No level matches “${q}”.` : "No levels yet. Name one to begin."}</p>}
      <ul className="shelf">
        {levels.data?.map((level) => (
          <li key={level.id}>
            <Link to={`/levels/${level.id}`}>
              <Board tiles={level.tiles} aria-label="Map preview" />
              <h2>{level.name}</h2>
              <p className="hint">
                {level.tempo} bpm · {plural(level.clips.length, "clip")} · {plural(level.recordings.length, "take")}
              </p>
            </Link>
          </li>
        ))}
      </ul>
    </>
  );
}
