import { Link, NavLink, Route, Routes, useParams } from "react-router";
import { $api } from "./api/client";
import { MapEditor } from "./MapEditor";
import { Play } from "./Play";
import { Settings } from "./Settings";
import { at, Problem } from "./shared";
import { Tune } from "./Tune";
import { Voice } from "./Voice";

const TABS = { Map: "", Tune: "/tune", Voice: "/voice", Play: "/play", Settings: "/settings" };

export function Workbench() {
  const id = Number(useParams().id);
  const { data: level, error } = $api.useQuery("get", "/api/levels/{id}", at(id), { gcTime: 0 });
  if (!level) {
    return error ? <><Problem error={error} /><Link to="/">Back to your levels</Link></> : <p className="hint">Loading…</p>;
  }
  return (
    <div key={level.id}>
      <div className="heading">
        <h1>{level.name}</h1>
        <nav>
          {Object.entries(TABS).map(([label, path]) => (
            <NavLink key={label} to={`/levels/${id}${path}`} end>{label}</NavLink>
          ))}
        </nav>
      </div>
      <Routes>
        <Route index element={<MapEditor level={level} />} />
        <Route path="tune" element={<Tune level={level} />} />
        <Route path="voice" element={<Voice level={level} />} />
        <Route path="play" element={<Play key={level.tiles} level={level} />} />
        <Route path="settings" element={<Settings level={level} />} />
        <Route path="*" element={<p className="empty">This level has no such tab.</p>} />
      </Routes>
    </div>
  );
}
