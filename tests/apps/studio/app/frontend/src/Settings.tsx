import { Copy, Download, Trash2 } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { $api } from "./api/client";
import { Board } from "./Board";
import { at, type Level, Problem, useLevelChange } from "./shared";

export function Settings({ level }: { level: Level }) {
  const navigate = useNavigate();
  const [name, setName] = useState(level.name);
  const [tempo, setTempo] = useState(String(level.tempo));
  const [confirming, setConfirming] = useState(false);
  const change = useLevelChange();
  const copy = $api.useMutation("post", "/api/levels/{id}/copy", { onSuccess: ({ id }) => navigate(`/levels/${id}`) });
  const remove = $api.useMutation("delete", "/api/levels/{id}", { onSuccess: () => navigate("/") });

  return (
    <section className="settings">
      <div>
        <form
          noValidate
          onChange={() => change.reset()}
          onSubmit={(event) => {
            event.preventDefault();
            change.mutate({ ...at(level.id), body: { name, tempo: Number(tempo) } });
          }}
        >
          <label>Name <input value={name} onChange={(e) => setName(e.target.value)} /></label>
          <label>Tempo (40 to 240 bpm) <input type="number" value={tempo} onChange={(e) => setTempo(e.target.value)} /></label>
          <button className="primary">Save settings</button>
        </form>
        {change.isSuccess && <p role="status">Settings saved.</p>}
        <Problem error={change.error ?? copy.error ?? remove.error} />
        <div className="bar">
          <a className="button" href={`/api/levels/${level.id}/export`} download={`${level.name}.json`}><Download /> Export</a>
          <button disabled={copy.isPending} onClick={() => copy.mutate(at(level.id))}><Copy /> Duplicate</button>
          <button onClick={() => setConfirming(true)}><Trash2 /> Delete level</button>
        </div>
        <p className="hint">An export holds the map, tune and tempo. A duplicate has the takes too.</p>
        {confirming && (
          <form
            role="alertdialog"
            aria-label="Delete this level?"
            onSubmit={(event) => {
              event.preventDefault();
              remove.mutate(at(level.id));
            }}
          >
            <p>Delete “{level.name}” with its tune and takes?</p>
            <button className="primary">Delete for good</button>
            <button type="button" onClick={() => setConfirming(false)}>Keep it</button>
          </form>
        )}
      </div>
      <Board aria-label="Map preview" tiles={level.tiles} />
    </section>
  );
}
