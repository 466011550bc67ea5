import "@fontsource-variable/bricolage-grotesque/index.css";
import "@fontsource-variable/jetbrains-mono/index.css";
import { Link, Route, Routes } from "react-router";
import { Library } from "./Library";
import "./studio.css";
import { Workbench } from "./Workbench";

export default function App() {
  return (
    <>
      <header className="masthead">
        <Link to="/">Tilebench</Link>
        <span>maps, tunes and voices for tiny games</span>
      </header>
      <main>
        <Routes>
          <Route index element={<Library />} />
          <Route path="levels/:id/*" element={<Workbench />} />
          <Route path="*" element={<h1>There is no such page</h1>} />
        </Routes>
      </main>
    </>
  );
}
